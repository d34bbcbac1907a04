"""The board's table of routes, its live stream and its metrics, for tests of who may use them."""

import json
import re
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from harness.board import PAGE
from harness.receiver import API

PROJECT = Path(__file__).parents[2]


class Route(NamedTuple):
    method: str
    path: str
    caller: str

    def ask(self, board, **options):
        return board.request(self.method, self.path, None if self.method == "GET" else {},
                             **options)


def routes(*callers):
    """From the source, so that a new one can't be left out."""
    table = (PROJECT / "src/board/route_table.cpp").read_text()
    found = re.findall(r'\{"([A-Z]+)", (page|wire|)\(?"([^"]+)"\)?, k(\w+),', table)
    assert len(found) == len(re.findall(r"k(?:Read|Write),", table))
    return [Route(method, {"page": PAGE, "wire": API, "": ""}[base] + re.sub("/$", "/x", path), who)
            for method, base, path, who in found if who in callers or not callers]


@contextmanager
def live(person):
    """Yields the stream's messages, after the first, until it ends."""
    board = person.board
    with closing(board.connection()) as connection:
        connection.request("GET", f"{PAGE}/live",
                           headers={"Host": urlsplit(board.url).netloc, "Cookie": person.cookie})
        with connection.getresponse() as response:
            assert (response.status, response.headers["content-type"]) == (200, "text/event-stream")
            news = (json.loads(line[5:]) for line in response if line.startswith(b"data:"))
            assert next(news) == {"machines": True, "sessions": None}
            yield news


def metrics(board, token):
    answer = board.request("GET", "/metrics", bearer=token)
    assert answer.status == 200 and answer.headers["content-type"].startswith("text/plain")
    lines = answer.body.decode().splitlines()
    return {name.removeprefix("garth_board_"): int(value)
            for name, value in (line.split() for line in lines if not line.startswith("#"))}
