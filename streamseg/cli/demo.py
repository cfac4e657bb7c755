"""`streamseg demo` and `streamseg bench`"""

import json
import sys
from pathlib import Path
from typing import Any

import click

from streamseg.cli.common import EXISTING_FILE, cutting_options, make_settings, model_option, option


@click.command()
@model_option
@click.option("--speed", type=click.FloatRange(0.1, 100), default=1.0, help="Times the speaking pace.")
def demo(model: str | None, speed: float) -> None:
    """Plays a conversation through a broker of its own."""
    import asyncio

    from streamseg.demo.play import play
    from streamseg.demo.screen import Screen

    asyncio.run(play(make_settings(model, "jsonl"), speed, Screen(sys.stdout)))


@click.command()
@cutting_options
@option(
    "--broker", metavar="URL", help="Also measure through this broker.  [default: one of its own, if it can start one]"
)
@click.option(
    "--words", type=click.IntRange(100, 100_000_000), default=100_000, show_default=True, help="For throughput."
)
@click.option(
    "--rate", type=click.IntRange(10, 100_000), default=500, show_default=True, help="Words a second, for latency."
)
@click.option(
    "--seconds", type=click.FloatRange(0.1, 3600), default=2.0, show_default=True, help="Of each latency run."
)
@click.option(
    "--replay", type=EXISTING_FILE, multiple=True, metavar="CAPTURE", help="Measure delay on a recogniser's messages."
)
@click.option("--format", metavar="NAME", help="The capture's format.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def bench(
    broker: str | None, words: int, rate: int, seconds: float, replay: tuple[Path, ...], as_json: bool, **options: Any
) -> None:
    """Measures latency, throughput and memory."""
    from streamseg.bench.table import as_table

    if replay:
        from streamseg.bench.replay import compare_delays

        rows = compare_delays(list(replay), make_settings(**options))
    else:
        from streamseg.bench.load import Load
        from streamseg.bench.paths import measure_paths

        rows = measure_paths(make_settings(**options), Load(words, rate, seconds), broker)
    click.echo(json.dumps(rows) if as_json else as_table(rows))
