"""The row for the page of a board that holds many sessions."""

from contextlib import closing
from statistics import median

from board_page import page_of
from board_traffic import SENDERS, SESSION_EVENTS, deliver, traffic
from harness.board import Board, event
from harness.receiver import new_session
from harness.workspace import Workspace
from processes import memory_mib
from rounds import QUICK, Effort, Sample, Samples, interleave

SESSIONS = 10_000
EVENTS = SESSIONS * SESSION_EVENTS
LOADS = 3
RARE_TITLE = "The oldest session"
RARE_WORD = "aardvark"


def _fill(board: Board, tokens: list[str], sessions: int) -> None:
    # Only a search of every conversation finds this one.
    board.send(tokens[0], event("turn.transcript", new_session(), 0, about={"title": RARE_TITLE},
                                turn=0, user=f"Rename the {RARE_WORD}", assistant="Done")).expect()
    deliver(board, tokens, traffic(sessions))


def measure(_: Workspace, effort: Effort) -> Samples:
    sessions = 200 if effort is QUICK else SESSIONS
    with closing(Board()) as board:
        person = board.enrol()
        _fill(board, [person.new_token() for _ in range(SENDERS)], sessions)
        [[disk_bytes, json_bytes]] = board.sql(
            "SELECT page_count * page_size, (SELECT sum(bytes) FROM sessions) "
            "FROM pragma_page_count, pragma_page_size")
        events = sessions * SESSION_EVENTS

        with page_of(person) as page:
            def sample() -> Sample:
                loads = [page.load() for _ in range(LOADS)]
                opening = page.open_first_session()
                loads.append(page.load())
                return {"first screen ms": median(loads), "a session ms": opening,
                        "search ms": page.search(RARE_WORD, RARE_TITLE),
                        "JSON B/event": int(json_bytes) / events,
                        "disk B/event": int(disk_bytes) / events,
                        "PSS MiB": memory_mib({board.process.pid}, "Pss")}

            page.load()  # The first also starts Chromium's own services.
            return interleave(effort, {"garth": sample})
