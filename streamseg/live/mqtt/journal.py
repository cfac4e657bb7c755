"""What the service must not forget, in SQLite. Every row has an id and a checksummed msgpack value (records.py).

sources  each source's state
log      one row per commit: the messages taken in, the events to publish, and the last event delivered
packets  the packet ids of log rows up to its id
waiting  messages that are acknowledged but not yet taken in
slices   what is left of large messages that are partly taken in
aside    events that the broker will not take
facts    the subscriptions, and what else is known of the broker
"""

import mmap
import sqlite3
import zlib
from math import inf
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args

import msgspec
from msgspec import Raw

from streamseg.errors import ServiceError
from streamseg.live.mqtt.records import PacketRun, Saved
from streamseg.live.mqtt.repeats import PACKET_IDS, Sequence

VERSION = 2
APPLICATION_ID = 0x53534547  # "SSEG"
FILE_NAME = "journal.sqlite"
# Once its write-ahead log has this many pages, SQLite syncs it and starts it again. Every stream waits meanwhile,
# about 10 ms; with SQLite's own 1,000 pages it is 40 ms.
WAL_PAGES = 250

Table = Literal["sources", "log", "packets", "waiting", "slices", "aside", "facts"]

_FAULTS = OSError, sqlite3.Error, ValueError, msgspec.DecodeError
_encode = msgspec.msgpack.Encoder().encode


def _checksum(row: object, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(str(row).encode())).to_bytes(4)


class Journal:
    """Changes take effect together, at `commit`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._failure: ServiceError | None = None
        self._scrubbed_lap = inf
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(mode=0o600)  # SQLite gives its other files the same mode
            self._db = sqlite3.connect(self.path)
            try:
                self._prepare()
                self._tip = _map_tip(folder / "tip")
            except BaseException:
                self._db.close()
                raise
        except _FAULTS as error:
            self._fail(error)

    def _prepare(self) -> None:
        db = self._db
        db.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA secure_delete = ON")
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            db.executescript("PRAGMA auto_vacuum = INCREMENTAL; BEGIN")
            self._create_tables()
        kind, version = (db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
        if kind != APPLICATION_ID or not 1 <= version <= VERSION:
            raise ServiceError(
                f"{self.path} is not a journal of version {VERSION} or earlier; upgrade streamseg, or see --state-dir"
            )
        if db.execute("PRAGMA integrity_check").fetchone()[0] != "ok":
            self._fail("its structure is damaged")
        if version == 1:
            self._upgrade_from_1()
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")  # which also commits
        lap_bytes = 32 + WAL_PAGES * (24 + db.execute("PRAGMA page_size").fetchone()[0])
        db.executescript(f"PRAGMA wal_autocheckpoint = {WAL_PAGES}; PRAGMA journal_size_limit = {lap_bytes}")

    def _create_tables(self) -> None:
        for table in get_args(Table):
            kind = "TEXT" if table == "facts" else "INTEGER"
            self._db.execute(f"CREATE TABLE {table} (id {kind} PRIMARY KEY, value BLOB)")
        self._db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        self._db.execute(f"PRAGMA user_version = {VERSION}")

    def _upgrade_from_1(self) -> None:
        """Version 1 had no checksums, kept sources by name, and held all packet ids in one fact."""
        db, old = self._db, {}
        db.execute("BEGIN")
        for name in ("sources", "log", "waiting", "facts"):
            old[name] = db.execute(f"SELECT * FROM {name}").fetchall()
            db.execute(f"DROP TABLE {name}")
        self._create_tables()
        for number, (_, _, row, state) in enumerate(old["sources"]):
            self.put("sources", number, Saved(row, *msgspec.msgpack.decode(state, type=tuple[Raw, bool, Sequence])))
        for table in ("log", "waiting"):
            for row, value in old[table]:
                self.put(table, row, Raw(value))
        for name, value in old["facts"]:
            if name == "packets":
                newer, older, doubted = msgspec.msgpack.decode(value, type=tuple[dict[int, int], dict[int, int], int])
                self.put("packets", 0, PacketRun([*older.items(), *newer.items()], 0 if doubted else PACKET_IDS))
            else:
                self.put("facts", name, Raw(value))

    def _fail(self, cause: object) -> NoReturn:
        """SQLite may have dropped some of the open changes, so the rest must never be committed."""
        self._failure = ServiceError(f"the journal {self.path} cannot be used: {cause}; see --state-dir")
        raise self._failure from None

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(statement, values).fetchall()
        except _FAULTS as error:
            self._fail(error)

    def read[T](self, table: Table, schema: type[T]) -> list[tuple[int, T]]:
        rows = self._run(f"SELECT id, CAST(value AS BLOB) FROM {table} ORDER BY id")
        for row, value in rows:
            if not value or value[:4] != _checksum(row, value[4:]):
                self._fail(f"a row of its {table} table is damaged")
        try:
            return [(row, msgspec.msgpack.decode(value[4:], type=schema)) for row, value in rows]
        except _FAULTS as error:
            self._fail(error)

    def fact[T](self, name: str, schema: type[T]) -> T:
        """The schema's empty value, if the fact is not known."""
        facts: dict[Any, Raw] = dict(self.read("facts", Raw))
        return msgspec.msgpack.decode(facts[name], type=schema) if name in facts else schema()

    def put(self, table: Table, row: int | str, value: object) -> None:
        data = _encode(value)
        self._run(
            f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
            row,
            _checksum(row, data) + data,
        )

    def delete(self, table: Table, row: int) -> None:
        self._run(f"DELETE FROM {table} WHERE id = ?", row)

    def delete_before(self, table: Table, row: int) -> None:
        self._run(f"DELETE FROM {table} WHERE id < ?", row)

    @property
    def changed(self) -> bool:
        return self._db.in_transaction

    @property
    def tip(self) -> int:
        """The log row of the last commit. SQLite drops a damaged end of its write-ahead log without a word."""
        return int.from_bytes(self._tip[:])

    def commit(self, row: int) -> None:
        if self._failure:
            raise self._failure
        self._run("COMMIT")
        self._tip[:] = row.to_bytes(8)

    def scrub(self) -> bool:
        """Straight after a commit, makes text that was deleted before the last call leave the files.

        Returns whether text deleted since then has gone too. That takes emptying the write-ahead log, which stalls
        every stream. A busy service is spared it, as its own writes have gone over the whole log in the meantime.
        """
        try:
            with self.path.with_name(FILE_NAME + "-wal").open("rb") as wal:
                lap = int.from_bytes(wal.read(16)[12:])  # the header's checkpoint sequence number
            busy = lap >= self._scrubbed_lap + 2
            if not busy:
                self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")
        except _FAULTS as error:
            self._fail(error)
        self._scrubbed_lap = lap if busy else lap + 1
        return not busy

    def close(self) -> None:
        self._db.close()
        self._tip.close()


def _map_tip(path: Path) -> mmap.mmap:
    path.touch(mode=0o600)
    with path.open("r+b") as file:
        if len(file.read()) != 8:
            file.truncate(0)
            file.seek(0)
            file.write(bytes(8))
            file.flush()
        return mmap.mmap(file.fileno(), 8)


def version_1_subscriptions(folder: Path) -> list[str]:
    """What a journal that has not been upgraded was reading; nothing if there is no such journal."""
    if not (folder / FILE_NAME).exists():
        return []
    db = sqlite3.connect(folder / FILE_NAME, timeout=0)
    try:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        found = db.execute("SELECT value FROM facts WHERE name = 'subscriptions'").fetchone()
        return msgspec.msgpack.decode(found[0], type=list[str]) if found else []
    except _FAULTS:
        return []
    finally:
        db.close()
