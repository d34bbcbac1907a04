"""Sessions as machines report them at tier 2, and their delivery to a board."""

import json
import random
import secrets
import selectors
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cache

from board_wire import Wire
from harness.board import Board, event
from harness.receiver import now_ms, timestamp
from harness.signing import Json

SENDERS = 16
TURNS = 4
TURN_EVENTS = 25
SESSION_EVENTS = TURNS * TURN_EVENTS
BATCH_EVENTS = 2 * TURN_EVENTS

WORDS = ("the a of to in that build test fails because parser reads header twice so I moved check "
         "before loop and added case for empty input now all pass with new config file").split()


def _prose(length: int) -> str:
    return " ".join(random.Random(length).choices(WORDS, k=length))[:length]


@cache
def _turn(turn: int) -> bytes:
    """Its events, as JSON with <marks> for what differs between sessions."""
    steps: list[tuple[str, Json]] = [("turn.started", {"turn_id": f"t{turn}", "prompt_chars": 200})]
    for call, tool in enumerate(["Read", "Grep", "Read", "Edit", "Bash"] * 2 + ["Bash"]):
        facts = {"tool": tool, "call_id": f"toolu_{turn:012}{call:012}", "turn_id": f"t{turn}"}
        steps += [("tool.started", facts), ("tool.ended", {**facts, "ok": True, "ms": 84})]
    steps += [("turn.ended", {"reason": "stop", "turn_id": f"t{turn}", "background": 0}),
              ("turn.transcript", {"turn": turn, "at": "<time>", "user": _prose(200),
                                   "assistant": _prose(1500) + " See <unique>."})]
    if turn == 0:
        steps[:3] = [("session.started", {"source": "startup"}), steps[0],
                     ("files.changed", {"paths": ["src/parser.cpp"]})]
    about = {"machine": "<machine>", "cwd": "~/src/project", "branch": "fix-parser",
             "repo": "https://git.example.test/team/project", "model": "claude-opus-4-1",
             "title": "Fix the parser, part <unique>", "title_source": "first-ask",
             "account_id": str(uuid.UUID(int=1)), "attended": True}
    return ",".join(
        json.dumps({**event(kind, "claude-code:<session>", seq, about=about, **data),
                    "id": f"0<unique>{seq:09}", "time": "<time>"}, separators=(",", ":"))
        for seq, (kind, data) in enumerate(steps, turn * TURN_EVENTS)).encode()


def _session(sender: int) -> Iterator[bytes]:
    marks = {b"<session>": str(uuid.uuid4()), b"<unique>": secrets.token_hex(8).upper(),
             b"<machine>": f"laptop-{sender}", b"<time>": timestamp(now_ms())}
    for text in map(_turn, range(TURNS)):
        for mark, value in marks.items():
            text = text.replace(mark, value.encode())
        yield text


def _batches(sender: int, pairs: int) -> Iterator[bytes]:
    for _ in range(pairs):
        for turns in zip(_session(sender), _session(sender)):
            yield b'{"events":[%s,%s]}' % turns


def traffic(sessions: int) -> list[Iterator[bytes]]:
    """Each sender's batches. A batch has a turn from each of two sessions."""
    return [_batches(sender, len(range(sender, sessions // 2, SENDERS)))
            for sender in range(SENDERS)]


def deliver(board: Board, tokens: list[str], batches: list[Iterator[bytes]]) -> None:
    """All senders at once, each awaiting the answer to one batch before it sends the next."""
    with ExitStack() as stack, selectors.DefaultSelector() as sending:
        def send_next(wire: Wire, rest: Iterator[bytes]) -> None:
            if batch := next(rest, None):
                wire.ask("POST", "/events", batch)
            else:
                sending.unregister(wire.socket)

        for token, own in zip(tokens, batches, strict=True):
            wire = stack.enter_context(closing(Wire(board, token)))
            sending.register(wire.socket, selectors.EVENT_READ, (wire, own))
            send_next(wire, own)
        while sending.get_map():
            for key, _ in sending.select():
                if (counts := json.loads(key.data[0].answer()))["accepted"] != BATCH_EVENTS:
                    raise RuntimeError(f"the board did not take a whole batch: {counts}")
                send_next(*key.data)
