"""The large model in use. All but the last tests run on a tiny random base."""

import random
import shutil
import sys
from contextlib import closing
from time import monotonic

import pytest
import test_invariants as invariants
from helpers import fed, pushed, run, speech, texts
from msgspec import structs
from test_mqtt_worker import END, Rig, timed

import streamseg
from streamseg import ModelError, Segmenter, load_model
from streamseg.events import Word
from streamseg.models import file
from streamseg.models.large import fetching, model, transformer
from streamseg.models.large.model import LargeModel
from streamseg.models.large.reading import PASSAGE_WORDS


@pytest.fixture
def large_model(tiny):
    return load_model(tiny.path)


@pytest.fixture
def batches(monkeypatch):
    """How many tokens each run of the language model reads."""
    sizes, read = [], transformer.Transformer.run
    monkeypatch.setattr(transformer.Transformer, "run", lambda self, *a: sizes.append(len(a[0])) or read(self, *a))
    return sizes


def scores(events):
    return [event.score for event in events if event.type == "decision"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "invariant",
    [
        invariants.test_every_word_comes_out_once_in_order,
        invariants.test_revisions_of_unemitted_words_leave_the_final_words,
        invariants.test_no_decision_is_late_and_no_segment_changes,
        invariants.test_chunking_and_case_change_nothing,
        invariants.test_a_stream_saved_and_restored_at_any_point_goes_on_the_same,
        invariants.test_wrong_guesses_leave_no_trace_in_the_scores,
    ],
)
def test_the_invariants_hold(large_model, invariant, seed):
    invariant(large_model, seed)


def test_a_turn_does_not_depend_on_the_one_before(large_model):
    invariants.test_a_turn_does_not_depend_on_the_one_before(large_model)


@pytest.mark.parametrize(
    "options",
    [{"window": 2}, {"window": 10, "eager": True}, {"unit": "small-clause"}, {"punctuate": True, "details": True}],
)
def test_every_option_is_served_however_the_words_come(large_model, options):
    words, options = speech(300), options | {"decisions": True}
    events = pushed(words, model=large_model, **options)
    assert fed(invariants.growing(random.Random(0), words), model=large_model, **options) == events
    assert scores(events) != scores(pushed(words, model="en", **options))


def test_the_language_model_runs_only_where_the_guide_is_unsure(large_model, batches):
    words, (low, high) = speech(300), large_model.unsure
    own, advice = (scores(pushed(words, model=name, decisions=True)) for name in (large_model, "en"))
    unsure = [low <= score <= high for score in advice]
    assert [ours != theirs for ours, theirs in zip(own, advice, strict=True)] == unsure
    assert 0 < len(batches) <= sum(unsure)


def test_times_marks_and_silence_count(large_model):
    def last(word, silence=0.0):
        context = large_model.open()
        for text in ("so", "we", "went"):
            context.append(Word(text))
        return context.append(word).gap("clause", 0, silence)

    results = [last(Word("home")), last(Word("home.")), last(Word("home", 1, 2)), last(Word("home"), 0.6)]
    assert len(set(results)) == 4


def test_a_long_turn_neither_drifts_nor_grows(large_model, monkeypatch):
    """The guide rounds each lap in its own way, and has a test of its own for drift. So it gets no say here."""
    monkeypatch.setattr(large_model, "unsure", (0, 1))
    monkeypatch.setattr(large_model.transformer.head, "_trust", 0)
    lap, context, laps, sizes = list(map(Word, speech(160))), large_model.open(), [], []
    for _ in range(30):
        laps.append([scores.gap("clause", 3) for scores in context.extend(lap)])
        sizes.append(len(context.save()))
    assert laps[-1] == laps[2]
    assert max(sizes) < 1600 + 16 * PASSAGE_WORDS


def test_a_stream_that_loses_its_cache_gives_the_same_scores(large_model, monkeypatch, batches):
    said = [speech(120, seed) for seed in range(3)]
    alone = [pushed(words, model=large_model, decisions=True) for words in said]
    tokens = sum(batches)
    monkeypatch.setattr(model, "CACHED_STREAMS", 1)
    segmenters = [Segmenter(large_model, decisions=True) for _ in said]
    steps = [[s.push(word) for s, word in zip(segmenters, words, strict=True)] for words in zip(*said, strict=True)]
    together = [[event for step in steps for event in step[n]] + s.end_turn() for n, s in enumerate(segmenters)]
    assert together == alone
    assert sum(batches) > 3 * tokens


def test_odd_words_are_read(tiny):
    eager = LargeModel(tiny.weights)
    eager.unsure = 0, 1
    words = ["x" * 150, "你" * 9, "\ud800a", "<start>", "🙂", "1" * 50, "."] * 30
    [steps] = eager.score([(eager.open(), list(map(Word, words)))])
    assert all(0 <= step.gap("clause", back) <= 1 for step in steps for back in range(6))


def test_in_the_service_a_long_final_lets_others_by_and_a_crash_changes_nothing(large_model, tmp_path, batches):
    rig, final = Rig(tmp_path / "state", large_model), {"words": timed(speech(600))}
    rig.send("big", final, final, END)
    rig.send("small", "tell me a")
    rig.worker.engine.run_timers(monotonic() + 60, rig.worker.emit)
    rig.deliver()
    assert ({event["stream"] for event in rig.events}, sum(batches) < 20) == ({"small"}, True)
    while rig.worker.backlog.queues:
        rig.worker.work()
        rig.deliver()
        rig.crash()
    with closing(rig.journal):
        assert rig.texts("big") == texts(fed([final], model=large_model))


def test_a_real_broker_gives_the_librarys_segments(tiny, broker, peer, start_service):
    words = speech(400)
    start_service(broker.url, "--model", str(tiny.path), "--turn-timeout", "0")
    peer.send("asr/room", *words[:100], " ".join(words[100:]), END)
    assert peer.texts("asr/room") == texts(pushed(words, model=tiny.path))


def test_a_saved_context_holds_no_word_of_a_finished_turn(large_model):
    context = large_model.open()
    context.append(Word("swordfish"))
    assert b"swordfish" in context.save()
    context.start_turn()
    assert b"swordfish" not in context.save()


# Loading


def test_the_quantised_weights_are_cached_and_a_torn_cache_is_made_again(tiny, tmp_path, monkeypatch):
    def made():
        return scores(pushed(speech(100), model=LargeModel(tiny.weights), decisions=True))

    monkeypatch.setenv("STREAMSEG_CACHE_DIR", str(tmp_path / "cache"))
    first = made()
    [cached] = (tmp_path / "cache").iterdir()
    whole, inode = cached.read_bytes(), cached.stat().st_ino
    assert (made(), cached.stat().st_ino) == (first, inode)
    for size in (0, 50, len(whole) - 1):
        cached.unlink()
        cached.write_bytes(whole[:size])
        assert (made(), cached.read_bytes()) == (first, whole)
    monkeypatch.setenv("STREAMSEG_CACHE_DIR", str(cached / "not a folder"))
    assert made() == first


@pytest.mark.parametrize("name", fetching.FILES)
@pytest.mark.parametrize("fault", ["No such file", "wrong checksum"])
def test_a_missing_or_damaged_base_file_is_named(tiny, tmp_path, monkeypatch, name, fault):
    base = shutil.copytree(tiny.base, tmp_path / "base")
    (base / name).write_bytes(b"{}") if "checksum" in fault else (base / name).unlink()
    monkeypatch.setenv("STREAMSEG_BASE_MODEL", str(base))
    with pytest.raises(ModelError, match=f"{name}.*{fault}.*hf download"):
        LargeModel(tiny.weights, keep=False)


def test_a_model_file_cannot_have_another_base_downloaded(tiny, monkeypatch):
    monkeypatch.delenv("STREAMSEG_BASE_MODEL")
    monkeypatch.setattr(fetching, "hf_hub_download", lambda *_, **__: pytest.fail("it went online"))
    with pytest.raises(ModelError, match="not one that streamseg downloads"):
        LargeModel(tiny.weights)


def test_offline_it_says_how_to_fetch_the_base(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.delenv("STREAMSEG_BASE_MODEL", raising=False)
    result = run("--model", "large", stdin="hello")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert f"--revision {fetching.SMOL_LM.revision}" in result.stderr
    assert "STREAMSEG_BASE_MODEL" in result.stderr


def test_without_the_extra_it_says_what_to_install(tiny, tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("streamseg.models.large.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(ModelError, match="needs tokenizers; install streamseg's `large` extra"):
        load_model(shutil.copy(tiny.path, tmp_path))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda w: structs.replace(w, depth=4),
        lambda w: structs.replace(w, depth=1),
        lambda w: structs.replace(w, adapters=[w.adapters[0][:3]]),
        lambda w: structs.replace(w, adapters=[w.adapters[0][::-1]]),
        lambda w: structs.replace(w, head=structs.replace(w.head, narrow=w.head.hidden)),
        lambda w: structs.replace(w, head=structs.replace(w.head, gains=w.head.trust)),
        lambda w: structs.replace(w, source=structs.replace(w.source, revision="main")),
    ],
)
def test_weights_that_do_not_fit_are_refused(tiny, tmp_path, spoil):
    file.write(tmp_path / "bad.ssm", "large", spoil(tiny.weights))
    with pytest.raises(ModelError, match=r"bad\.ssm"):
        load_model(tmp_path / "bad.ssm")


def test_it_runs_without_torch(tiny, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = run("--model", tiny.path, stdin=" ".join(speech(100)))
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.lines == texts(pushed(speech(100), model=tiny.path))
    assert imported & {"torch", "transformers", "tokenizers"} == {"tokenizers"}


# The bundled model


def test_the_bundled_model_cuts_and_punctuates(large):
    assert streamseg.split("i called her but she was out", large) == ["i called her", "but she was out"]
    text = "we flew to paris on monday have you ever been there"
    assert streamseg.split(text, large, punctuate=True) == ["We flew to Paris on Monday.", "Have you ever been there?"]
