import msgpack
import pytest
from helpers import DATA, speech

import streamseg
from streamseg import ModelError
from streamseg.events import Word
from streamseg.models import BUNDLED


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_models_are_small_and_load_as_files(name, request):
    assert BUNDLED[name].stat().st_size < (20_000_000 if name == "multi" else 6_000_000)
    if name == "large":
        request.getfixturevalue("large")
    text = " ".join(speech(100))
    assert streamseg.split(text, BUNDLED[name]) == streamseg.split(text, name)


@pytest.mark.parametrize("kind", ["paper", "recurrent"])
def test_version_1_files_keep_their_meaning(kind):
    assert streamseg.split("yeah i told him twice but he didn't seem to care", DATA / f"{kind}-v1.ssm") == [
        "yeah",
        "i told him twice",
        "but he didn't seem to care",
    ]


@pytest.mark.parametrize("kind", ["paper", "recurrent"])
def test_a_model_that_cannot_read_marks_still_cuts_at_them(kind):
    model, sentences = DATA / f"{kind}-v1.ssm", ["I told Dr. Smith twice.", "Nobody knew the answer."]
    assert streamseg.split(" ".join(sentences), model) == sentences


def test_a_version_1_model_scores_a_long_silence_as_a_short_one():
    scores = streamseg.load_model(DATA / "recurrent-v1.ssm").open().append(Word("okay"))
    assert scores.gap("clause", 0) != scores.gap("clause", 0, 0.6) == pytest.approx(scores.gap("clause", 0, 2.0))


def test_a_version_2_file_keeps_its_meaning():
    model = streamseg.load_model(DATA / "recurrent-v2.ssm")
    context = model.open()
    scores = [context.append(Word(text)) for text in ("We", "met", "NASA.")][-1]
    wanted = [0.4414, 0.4888, 0.6072, 0.3404, 0.4435, 0.427, 0.4636]
    assert [scores.gap(output, 1, 1.0) for output in model.outputs] == pytest.approx(wanted, abs=1e-4)
    assert model.spellings.as_name("nasa") == "NASA"


def rewritten(data, **changes):
    return msgpack.packb(msgpack.unpackb(data) | changes)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "not a streamseg model"),
        (lambda data: b"\x80\x04\x95 a pickle", "not a streamseg model"),
        (lambda data: data[:-100], "cut short"),
        (lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:], "checksum"),
        (lambda data: rewritten(data, version=99), "version 99"),
        (lambda data: rewritten(data, kind="forest"), "forest"),
        (lambda data: rewritten(data, kind="recurrent"), "not a valid recurrent model"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, damage, cause):
    path = tmp_path / "mine.ssm"
    path.write_bytes(damage(BUNDLED["paper"].read_bytes()))
    with pytest.raises(ModelError, match=f"mine.ssm: .*{cause}"):
        streamseg.load_model(path)
