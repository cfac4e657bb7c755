"""How words are put together into text."""

join_words = " ".join
