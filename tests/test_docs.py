"""The README's examples run and print what it shows, and the docs agree with the program."""

import doctest
import os
import re
import signal
import subprocess

import pytest
from brokers import program
from helpers import COMMAND, ROOT, until

from streamseg.cli import COMMANDS, segment
from streamseg.inputs import formats

README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SESSIONS = [
    example
    for block in re.findall(r"```console\n(.*?)```", README, re.DOTALL)
    for example in re.findall(r"^\$ ((?:.*[\\|]\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
]


def shell(command, **details):
    command = command.replace("bin/streamseg", " ".join(COMMAND))
    return subprocess.Popen(["bash", "-c", command], cwd=ROOT, stdout=subprocess.PIPE, text=True, **details)


@pytest.mark.parametrize(
    ("command", "shown"), [example for example in SESSIONS if not re.search("mqtt|mosquitto", example[0])]
)
def test_readme_commands(command, shown):
    assert shell(command).communicate(timeout=120)[0] == shown


def test_readme_mqtt(broker, peer, tmp_path):
    program("mosquitto_pub")
    service, watch, publish = (command for command, _ in SESSIONS if re.search("mqtt|mosquitto", command))
    [shown] = [shown for command, shown in SESSIONS if command == publish]
    port = f" -p {broker.port}"
    environment = os.environ | {"STREAMSEG_STATE_DIR": str(tmp_path / "state")}
    with shell(
        service.replace("1883", str(broker.port)).rstrip("& "), env=environment, start_new_session=True
    ) as running:
        try:
            until(lambda: peer.messages, 120)
            # A first run registers a lasting session, so that the second misses nothing.
            assert shell(watch.rstrip("& ") + port + " -c -q 1 -i watcher -E").wait(30) == 0
            assert shell(publish + port).wait(30) == 0
            printed = shell(watch.rstrip("& ") + port + f" -c -q 1 -i watcher -C {shown.count(chr(10))}").communicate(
                timeout=60
            )[0]
        finally:
            os.killpg(running.pid, signal.SIGTERM)
    assert printed == shown


@pytest.mark.parametrize("page", [page for page in PAGES if "```pycon" in page.read_text()], ids=lambda path: path.name)
def test_python_examples(page):
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", page.read_text(), re.DOTALL))
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(examples, {}, page.name, None, 0))
    assert (result.failed, result.attempted > 0) == (0, True)


def test_every_option_and_format_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    options = {
        option.opts[0]
        for command in (segment.segment, *COMMANDS)
        for option in command.params
        if option.opts[0][0] == "-"
    }
    assert [name for name in (*options, *formats.decoders()) if f"`{name}" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
