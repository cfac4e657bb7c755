"""Line plots. Drawing one needs the `plot` extra."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from streamseg.errors import OptionError

Lines = Mapping[str, tuple[Sequence[float], Sequence[float]]]


def save_lines(path: Path, lines: Lines, title: str, x_label: str, y_label: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4.2), dpi=110, layout="constrained")
    axes = figure.subplots()
    for (name, (xs, ys)), marker in zip(lines.items(), "os^vDPX" * len(lines), strict=False):
        axes.plot(xs, ys, marker=marker, markersize=4, label=name)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend()
    try:
        figure.savefig(path)
    except ValueError:
        raise OptionError(f"{path}: a plot's name must end in .png, .svg or .pdf") from None
