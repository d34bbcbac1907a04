"""The row for the rate at which a board puts events on the disk."""

import json
import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from board_traffic import BATCH_EVENTS, SENDERS, SESSION_EVENTS, deliver, traffic
from harness.board import Board
from harness.postgres import Postgres
from harness.receiver import now_ms
from harness.workspace import Workspace
from processes import cpu_seconds
from rounds import Effort, Sample, Samples, interleave

SESSIONS_PER_LOAD_SECOND = 160


def _rate(sessions: int, cpu_clock: Callable[[], float], work: Callable[[], None]) -> Sample:
    cpu_before, began = cpu_clock(), time.perf_counter()
    work()
    seconds, events = time.perf_counter() - began, sessions * SESSION_EVENTS
    return {"events/s": events / seconds, "CPU µs/event": (cpu_clock() - cpu_before) / events * 1e6}


def _through(board: Board, sessions: int, *other_pids: int) -> Callable[[], Sample]:
    person = board.enrol()
    tokens = [person.new_token() for _ in range(SENDERS)]
    pids = [board.process.pid, *other_pids]
    return lambda: _rate(sessions, lambda: sum(map(cpu_seconds, pids)), partial(
        deliver, board, tokens, [iter(list(own)) for own in traffic(sessions)]))


def _bare(database: sqlite3.Connection, table: str, sessions: int) -> Callable[[], Sample]:
    """Only the events' rows, ready made, with one commit for a batch from each sender."""
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                           f"PRAGMA wal_autocheckpoint = 4000; PRAGMA cache_size = -32000; {table}")
    insert = "INSERT INTO events VALUES " + ",".join(["(?,?,?,?,?)"] * BATCH_EVENTS)
    numbers: dict[str, int] = {}

    def values_of(batch: bytes) -> list[int | str]:
        values: list[int | str] = []
        for event in json.loads(batch)["events"]:
            body, session = json.dumps(event, separators=(",", ":")), event["session"]
            number = numbers.setdefault(session["id"], len(numbers))
            values += [number, session["seq"], now_ms(), len(body), body]
        return values

    def write(commits: list[list[list[int | str]]]) -> None:
        for batches in commits:
            with database:
                database.executemany(insert, batches)

    return lambda: _rate(sessions, time.process_time, partial(write, [
        list(map(values_of, batches)) for batches in zip(*traffic(sessions), strict=True)]))


def measure(workspace: Workspace, effort: Effort) -> Samples:
    sessions = int(effort.load_seconds) * SESSIONS_PER_LOAD_SECOND
    with ExitStack() as stack:
        # Not in /tmp, which is in memory.
        postgres = stack.enter_context(closing(Postgres(is_durable=True, parent=workspace.home)))
        board = stack.enter_context(closing(Board()))
        shared = stack.enter_context(closing(Board(database=postgres.new_database())))
        bare = stack.enter_context(closing(sqlite3.connect(board.home / "bare.db")))
        [[table]] = board.sql("SELECT sql FROM sqlite_master WHERE name = 'events'")
        samples = interleave(effort, {
            "garth": _through(board, sessions), "bare SQLite": _bare(bare, table, sessions),
            "on PostgreSQL": _through(shared, sessions, postgres.process.pid)})
    return samples
