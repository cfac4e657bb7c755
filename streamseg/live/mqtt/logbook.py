"""Writes the journal's log, and deletes the rows that nothing needs any more.

A source is saved whenever it emits. So replaying the log after a crash never emits anything twice,
and is right even if the model or the options have changed in between.
"""

from collections import deque

from streamseg.live.mqtt.journal import Journal
from streamseg.live.mqtt.metrics import log
from streamseg.live.mqtt.outbox import Outbox
from streamseg.live.mqtt.records import Entry, PacketRun
from streamseg.live.mqtt.repeats import PACKET_IDS, Packets


class Logbook:
    def __init__(self, journal: Journal, outbox: Outbox) -> None:
        self.entry = Entry()  # of the next commit
        self.row = 1  # of the next commit
        self.packets = Packets()
        self._journal, self._outbox = journal, outbox
        self._event_rows: deque[tuple[int, int]] = deque()  # a row, and its last event's number
        self._full_rows: deque[int] = deque()  # those that hold text or packets
        self._loose_packets: list[tuple[int, int]] = []  # in no run yet
        self._runs: deque[tuple[int, int]] = deque()  # a run's row, and its length
        self._run_packets = 0

    def recover(self, saved_row: int) -> list[tuple[int, Entry]]:
        """Restores the packet ids and the outbox, and returns the rows. `saved_row` is the last that a source names."""
        runs, rows = self._journal.read("packets", PacketRun), self._journal.read("log", Entry)
        for row, run in runs:
            self._note_run(row, run)
            self.packets.reuse = run.reuse
        self._loose_packets = [one for row, entry in rows if not runs or row > runs[-1][0] for one in entry.packets]
        for packet in [one for _, run in runs for one in run.packets] + self._loose_packets:
            self.packets.add(*packet)
        self._outbox.last_number = delivered = max((entry.delivered for _, entry in rows), default=0)
        for row, entry in rows:
            self._note_row(row, entry)
            self._outbox.add(event for event in entry.events if event.number > delivered)
        self.row = 1 + max(saved_row, rows[-1][0] if rows else 0)
        if self._journal.tip >= self.row:
            log.warning("the last writes to %s are damaged or missing; words may be lost", self._journal.path)
        return rows

    def commit(self) -> None:
        entry = self.entry
        entry.delivered = self._outbox.delivered
        self._journal.put("log", self.row, entry)
        self._journal.commit(self.row)
        self._outbox.add(entry.events)
        self._loose_packets += entry.packets
        self._note_row(self.row, entry)
        self.entry, self.row = Entry(), self.row + 1

    def trim(self, needed: int) -> None:
        """Straight after a commit, deletes the rows before `needed` whose events are delivered."""
        while self._event_rows and self._event_rows[0][1] <= self._outbox.delivered:
            self._event_rows.popleft()
        if self._event_rows:
            needed = min(needed, self._event_rows[0][0])
        if self._full_rows and self._full_rows[0] < needed:
            while self._full_rows and self._full_rows[0] < needed:
                self._full_rows.popleft()
            self._journal.delete_before("log", needed)
            self._write_run()

    def forget_packets(self) -> None:
        """Straight after a commit, takes note that the broker's packet ids start again."""
        self.packets, self._loose_packets, self._run_packets = Packets(), [], 0
        self._runs.clear()
        self._journal.delete_before("packets", self.row)
        self._write_run()

    def _write_run(self) -> None:
        run, self._loose_packets = PacketRun(self._loose_packets, self.packets.reuse), []
        self._journal.put("packets", self.row - 1, run)
        self._note_run(self.row - 1, run)
        while self._run_packets - self._runs[0][1] >= PACKET_IDS or len(self._runs) > PACKET_IDS:
            row, length = self._runs.popleft()
            self._run_packets -= length
            self._journal.delete("packets", row)

    def _note_run(self, row: int, run: PacketRun) -> None:
        self._runs.append((row, len(run.packets)))
        self._run_packets += len(run.packets)

    def _note_row(self, row: int, entry: Entry) -> None:
        if entry.events:
            self._event_rows.append((row, entry.events[-1].number))
        if entry.events or entry.taken or entry.packets:
            self._full_rows.append(row)
