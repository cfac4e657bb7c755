"""Which state folder and client id a service has.

The client id belongs to the folder, because the broker's session and the journal only make sense together. Without
--state-dir, a service takes the folder of the job that it continues: one that is not running, on the same broker,
with some of the same topics.
"""

import hashlib
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count, product
from pathlib import Path

import filelock
import msgspec
import platformdirs
from msgspec import Struct, structs

from streamseg.errors import ServiceError
from streamseg.live.mqtt.config import Broker
from streamseg.live.mqtt.journal import FILE_NAME, version_1_subscriptions
from streamseg.live.mqtt.metrics import log
from streamseg.live.mqtt.topics import Topics, check_name, overlap, unshared, without_overlap

VERSION = 1
ID_PREFIX = "streamseg-"


class Job(Struct):
    """job.json, beside the journal. It can be read while the journal is in use."""

    brokers: list[str]
    filters: list[str]
    prefix: str
    client_id: str = ""
    id_was_given: bool = False
    version: int = VERSION


@contextmanager
def claim(
    brokers: list[Broker], topics: Topics, client_id: str | None, folder: Path | None
) -> Iterator[tuple[str, Path]]:
    """Yields the client id and the state folder, which no other service can have meanwhile."""
    if client_id is not None:
        check_name("--client-id", client_id)
    job = Job(sorted(map(str, brokers)), sorted(topics.filters), topics.prefix, client_id or "", bool(client_id))
    try:
        with ExitStack() as choosing:
            if folder is None:
                root = platformdirs.user_state_path("streamseg")
                root.mkdir(mode=0o700, parents=True, exist_ok=True)
                choosing.enter_context(filelock.FileLock(root / "choosing.lock", mode=0o600))  # workers start together
                folder = _choose_folder(job, root)
            lock = _lock(folder)
            client_id = _settle_in(job, folder)
    except OSError as error:
        raise ServiceError(f"the state folder cannot be used: {error}; see --state-dir") from None
    try:
        yield client_id, folder
    finally:
        lock.release()


def _lock(folder: Path) -> filelock.BaseFileLock:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / "lock", mode=0o600)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ServiceError(
            f"another streamseg is already running with the state folder {folder}; "
            "stop it, or give this one its own --state-dir"
        ) from None
    return lock


def _is_idle(folder: Path) -> bool:
    try:
        _lock(folder).release()
    except ServiceError:
        return False
    return True


def _settle_in(job: Job, folder: Path) -> str:
    """Records the job in its folder, and returns its client id."""
    before = _stored(folder) or next(_version_1_jobs(job, folder), None)
    if not job.id_was_given:
        own_id = ID_PREFIX + _digest(job, job.filters, job.prefix, str(folder.resolve()))
        job = structs.replace(job, client_id=before.client_id if before else own_id)
        job.id_was_given = bool(before and before.id_was_given)
    elif before and before.client_id != job.client_id:
        log.warning("the client id was %s; what the broker holds for that id stays there", before.client_id)
    if job != _stored(folder):
        draft = folder / "job.json.new"
        draft.touch(mode=0o600)
        draft.write_bytes(msgspec.json.encode(job))
        draft.replace(folder / "job.json")
    return job.client_id


def _choose_folder(job: Job, root: Path) -> Path:
    folders = sorted((path for path in root.iterdir() if path.is_dir()), key=_last_used, reverse=True)
    known = {folder: before for folder in folders if (before := _stored(folder) or _version_1_job(job, folder))}
    for folder, before in known.items():
        if _continues(job, before) and (job.id_was_given or _is_same(job, before)):
            return folder
    idle = [folder for folder in folders if _is_idle(folder)]
    changed = [folder for folder in idle if folder in known and _continues(job, known[folder])]
    changed.sort(key=lambda folder: known[folder].prefix != job.prefix)
    if changed:
        log.info("the job has changed; carrying on from its journal in %s", changed[0])
    for folder in changed[1:] if changed else idle:
        if (folder / FILE_NAME).exists():
            log.warning("%s holds a stopped job's journal; continue it with --state-dir, or delete it", folder)
    names = (root / _digest(job, job.filters, job.prefix, job.client_id, number) for number in count())
    return changed[0] if changed else next(folder for folder in names if not folder.exists())


def _continues(job: Job, before: Job) -> bool:
    if set(job.brokers).isdisjoint(before.brokers):
        return False
    if job.id_was_given:
        return job.client_id == before.client_id
    return not before.id_was_given and any(overlap(*pair) for pair in product(job.filters, before.filters))


def _is_same(job: Job, before: Job) -> bool:
    return (job.brokers, job.filters, job.prefix) == (before.brokers, before.filters, before.prefix)


def _last_used(folder: Path) -> float:
    return (folder / FILE_NAME).stat().st_mtime if (folder / FILE_NAME).exists() else 0


def _stored(folder: Path) -> Job | None:
    path = folder / "job.json"
    try:
        job = msgspec.json.decode(path.read_bytes(), type=Job)
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise ServiceError(f"{path} cannot be read: {error}; delete it to start a new session") from None
    if job.version > VERSION:
        raise ServiceError(f"{path} is from a later streamseg; upgrade streamseg, or see --state-dir")
    return job


def _digest(job: Job, *parts: object) -> str:
    return hashlib.sha256(repr((socket.gethostname(), job.brokers, parts)).encode()).hexdigest()[:12]


# A version 1 journal has no job.json. Its client id was a digest of its job, and its default folder a digest of that.


def _version_1_job(job: Job, folder: Path) -> Job | None:
    """The job that a version 1 journal in its default folder was made for, if that is close to this one."""
    if job.id_was_given and folder.name == _digest(job, job.client_id):
        return job
    guesses = _version_1_jobs(job, folder)
    return next((guess for guess in guesses if folder.name == _digest(guess, guess.client_id)), None)


def _version_1_jobs(job: Job, folder: Path) -> Iterator[Job]:
    """The jobs that it may have been made for, likeliest first. It holds only their subscriptions, merged."""
    if job.id_was_given or not (folder / FILE_NAME).exists():
        return
    held = sorted(map(unshared, version_1_subscriptions(folder))) or job.filters
    kept = [text for text in job.filters if any(overlap(text, other) for other in held)]
    merged_alike = sorted(without_overlap(kept)) == held
    guesses = [
        Job(brokers, filters, prefix)
        for brokers in (job.brokers, *([broker] for broker in job.brokers))
        for prefix in (job.prefix, "segments/")
        for filters in ([kept, held] if merged_alike else [held])
    ]
    for guess in guesses:
        guess.client_id = ID_PREFIX + _digest(guess, guess.filters, guess.prefix)
    yield from sorted(guesses, key=lambda guess: folder.name != _digest(guess, guess.client_id))
