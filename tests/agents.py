"""What the tests of the voice-agent adapters share."""

import asyncio
import os
import shutil
import sys
import threading
from importlib import import_module

import pytest

from streamseg import Segmenter
from streamseg.models import BUNDLED, file

WHOLE, CUT_OFF = "i would like to book a table for tonight", "i would like to book a table for the"
REPLY = "Of course I can do that for you. What time would you like to come?"


def needs(package):
    return import_module(package) if os.environ.get("CI") == "true" else pytest.importorskip(package)


def threshold_between():
    """One that tells WHOLE from CUT_OFF."""
    whole, cut_off = Segmenter(), Segmenter()
    whole.feed(WHOLE)
    cut_off.feed(CUT_OFF)
    assert whole.finished > cut_off.finished
    return (whole.finished + cut_off.finished) / 2


async def until(condition, seconds=60):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)


class SlowModel:
    """A model file that cannot be read until `release` is set, and notes the threads that try."""

    def __init__(self, tmp_path, monkeypatch):
        self.path = shutil.copy(BUNDLED["en"], tmp_path)
        self.release, self.threads = threading.Event(), []
        read = file.read

        def read_slowly(path):
            self.threads.append(threading.current_thread())
            assert self.release.wait(60)
            return read(path)

        monkeypatch.setattr(file, "read", read_slowly)

    async def finish_loading(self):
        await until(lambda: self.threads)
        assert threading.current_thread() not in self.threads
        self.release.set()


_watches = []


def _refuse_network(event, arguments):
    if _watches and event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        _watches[-1].append((event, arguments))
        raise OSError("these tests use no network")


sys.addaudithook(_refuse_network)  # a hook cannot be removed, so it acts only inside the fixture


@pytest.fixture(autouse=True)
def no_network():
    _watches.append([])
    yield
    assert _watches.pop() == []
