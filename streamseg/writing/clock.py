"""Times as subtitles write them."""


def stamp(milliseconds: int, separator: str) -> str:
    seconds = milliseconds // 1000
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{separator}{milliseconds % 1000:03}"
