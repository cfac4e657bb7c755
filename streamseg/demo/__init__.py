"""The demo, and the conversation and broker that it shares with `streamseg bench`."""

from importlib.resources import files


def conversation() -> list[tuple[str, list[str]]]:
    """Each turn's speaker and words. The script marks clause ends with |, for tests."""
    lines = files(__name__).joinpath("conversation.txt").read_text("utf-8").splitlines()
    return [(speaker, words.replace("|", "").split()) for speaker, _, words in (line.partition(": ") for line in lines)]
