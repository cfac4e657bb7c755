"""What the service must not forget, in SQLite.

sources  each source's state, and the last log row that it includes
log      one row per commit: the messages taken in, the events to publish, and the last event delivered
waiting  messages of a flooding source that are acknowledged but not yet taken in
facts    the subscriptions, and the packet ids of log rows that have been deleted

A source is saved whenever it emits. So replaying the log after a crash never emits anything twice,
and is right even if the model or the options have changed in between.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import filelock
import msgspec
from msgspec import Struct

from streamseg.engine import SourceKey
from streamseg.errors import ServiceError
from streamseg.live.mqtt.repeats import Sequence

VERSION = 1
APPLICATION_ID = 0x53534547  # "SSEG"
_SCHEMA = f"""
BEGIN;
CREATE TABLE sources (topic TEXT, name TEXT, upto INTEGER, state BLOB, PRIMARY KEY (topic, name));
CREATE TABLE log (id INTEGER PRIMARY KEY, entry BLOB);
CREATE TABLE waiting (id INTEGER PRIMARY KEY, message BLOB);
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""

T = TypeVar("T")
_encode = msgspec.msgpack.Encoder().encode


class Incoming(Struct, array_like=True, gc=False):
    topic: str
    payload: bytes
    arrival: float  # by the wall clock
    redelivered: bool


class Outgoing(Struct, array_like=True, gc=False):
    number: int
    topic: str  # of the input: the prefix is added on sending
    payload: bytes


class Entry(Struct, array_like=True):
    taken: list[Incoming] = []
    packets: list[tuple[int, int]] = []
    events: list[Outgoing] = []
    delivered: int = 0


class Saved(Struct, array_like=True):
    source: msgspec.Raw  # from `Engine.save`
    msgpack: bool
    sequence: Sequence


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "journal.sqlite"
        with self._errors():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = filelock.FileLock(folder / "lock", mode=0o600)
            try:
                self._lock.acquire(blocking=False)
            except filelock.Timeout:
                raise ServiceError(
                    f"another streamseg is already running with the state folder {folder}; "
                    "stop it, or give this one its own --client-id and --state-dir"
                ) from None
            self.path.touch(mode=0o600)  # SQLite gives its other files the same mode
            self._db = db = sqlite3.connect(self.path, isolation_level=None)
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                db.execute("PRAGMA auto_vacuum = INCREMENTAL")
                db.executescript(_SCHEMA)
            kind, version = (db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
            if (kind, version) != (APPLICATION_ID, VERSION):
                raise ServiceError(
                    f"{self.path} is not a version {VERSION} journal; upgrade streamseg, or see --state-dir"
                )
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
            raise ServiceError(f"the journal {self.path} cannot be used: {error}; see --state-dir") from None

    def _read(self, query: str, schema: type[T]) -> list[tuple[int, T]]:
        with self._errors():
            return [(number, msgspec.msgpack.decode(blob, type=schema)) for number, blob in self._db.execute(query)]

    def sources(self) -> list[tuple[int, Saved]]:
        return self._read("SELECT upto, state FROM sources", Saved)

    def log(self) -> list[tuple[int, Entry]]:
        return self._read("SELECT id, entry FROM log ORDER BY id", Entry)

    def waiting(self) -> list[tuple[int, Incoming]]:
        return self._read("SELECT id, message FROM waiting ORDER BY id", Incoming)

    def fact(self, name: str, schema: type[T]) -> T:
        found = self._read(f"SELECT 0, value FROM facts WHERE name = '{name}'", schema)
        return found[0][1] if found else schema()

    def set_fact(self, name: str, value: object) -> None:
        with self._errors():
            self._db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, _encode(value)))

    def commit(
        self, row: int, entry: Entry, sources: dict[SourceKey, Saved | None], waiting: dict[int, Incoming | None]
    ) -> None:
        """All or nothing. None deletes a source or a waiting message."""
        db = self._db
        with self._errors():
            if sources or waiting:
                db.execute("BEGIN")
            db.execute("INSERT INTO log VALUES (?, ?)", (row, _encode(entry)))
            for key, saved in sources.items():
                if saved is None:
                    db.execute("DELETE FROM sources WHERE topic = ? AND name = ?", key)
                else:
                    db.execute(
                        "INSERT INTO sources VALUES (?, ?, ?, ?) "
                        "ON CONFLICT DO UPDATE SET upto = excluded.upto, state = excluded.state",
                        (*key, row, _encode(saved)),
                    )
            for number, message in waiting.items():
                if message is None:
                    db.execute("DELETE FROM waiting WHERE id = ?", (number,))
                else:
                    db.execute("INSERT INTO waiting VALUES (?, ?)", (number, _encode(message)))
            db.commit()

    def forget(self, before: int, scrub: bool) -> None:
        """Deletes old log rows. With `scrub`, their text leaves the files too."""
        with self._errors():
            self._db.execute("DELETE FROM log WHERE id < ?", (before,))
            if scrub:
                self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._db.close()
        self._lock.release()
