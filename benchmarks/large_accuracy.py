"""The large model's scores beside `en`'s, and what quantising its layers costs."""

from typing import Any

import torch
from accuracy import capitals_f1, f1, live_eager, punctuation_f1, scored
from common import corpus, show

from streamseg.models.large.pretrained import Pretrained
from streamseg.models.large.weights import LargeWeights
from streamseg.training.large.jobs import read_weights
from streamseg.training.large.network import Network
from streamseg.training.large.rehearsal import RehearsedModel
from streamseg.training.scoring import as_written

MEASURES = [
    ("swda.test", "clauses", lambda turns, model: f1(scored(turns, model))),
    ("swda.dev", "clauses", lambda turns, model: f1(scored(turns, model))),
    ("swbd-asr.dev", "clauses, with times", lambda turns, model: f1(scored(turns, model))),
    ("iwslt2011.dev", "sentences", lambda turns, model: f1(scored(turns, model, unit="sentence"))),
    ("iwslt2011.dev", "all marks", lambda turns, model: punctuation_f1(turns, model)["all"]),
    ("gum_written.dev", "capitals", capitals_f1),
    ("gum_written.dev", "sentences, as written", lambda t, model: f1(scored(as_written(t), model, unit="sentence"))),
    ("gum_small.dev", "small clauses", lambda turns, model: f1(scored(turns, model, unit="small-clause"))),
    ("commands.dev", "commands", lambda turns, model: f1(scored(turns, model))),
    ("swbd-timed.dev", "--eager, with the timers", lambda turns, model: f1(live_eager(turns, model))),
    ("earnings21.dev", "sentences", lambda turns, model: f1(scored(turns, model, unit="sentence"))),
]


def in_floats(weights: LargeWeights) -> RehearsedModel:
    """The layers run in torch, unquantised, on whole passages. So it scores only what it has rehearsed."""
    model, network = RehearsedModel(weights), Network.restore(weights, Pretrained(weights.source), integers=False)

    @torch.no_grad()
    def run(tokens: list[int], first: int, *_: Any) -> Any:
        assert first == 0
        return network.read(torch.tensor([tokens])).numpy()

    model.transformer.run = run
    return model


def show_scores(model: RehearsedModel, measures: list[Any]) -> None:
    rows = []
    for name, task, measure in measures:
        model.rehearse(turns := corpus(name))
        rows.append({"corpus": name, "task": task, "en": measure(turns, "en"), "large": measure(turns, model)})
    show("F1", rows)


def show_quantising(weights: LargeWeights, model: RehearsedModel) -> None:
    floats, turns = in_floats(weights), corpus("swda.dev")
    floats.rehearse(turns)
    ours, theirs = scored(turns, model), scored(turns, floats)
    differences = abs(ours.scores - theirs.scores)
    print(f"\nswda.dev: {ours.counts().f1:.4f} in int8, {theirs.counts().f1:.4f} in floats")
    print(f"scores differ by {differences[differences > 0].mean():.4f} where they do, at most {differences.max():.3f}")


def main() -> None:
    weights = read_weights("large")
    show_scores(model := RehearsedModel(weights), MEASURES)
    show_quantising(weights, model)


if __name__ == "__main__":
    main()
