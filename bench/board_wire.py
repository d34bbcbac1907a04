"""A connection to a board that costs far less than http.client: load shares the board's cores."""

import socket

from harness.board import Board
from harness.receiver import API, PATIENCE


class Wire:
    def __init__(self, board: Board, token: str) -> None:
        self.socket = socket.create_connection(("127.0.0.1", board.port), PATIENCE)
        self._reader = self.socket.makefile("rb")
        self._fields = (f"host: localhost:{board.port}\r\nauthorization: Bearer {token}\r\n"
                        "content-type: application/json\r\nsessionpipe-protocol: 1\r\n")

    def ask(self, method: str, path: str, body: bytes = b"") -> None:
        self.socket.sendall(f"{method} {API}{path} HTTP/1.1\r\n{self._fields}"
                            f"content-length: {len(body)}\r\n\r\n".encode() + body)

    def answer(self) -> bytes:
        """The body of a success."""
        status, length = self._reader.readline(), 0
        while line := self._reader.readline().strip().lower():
            if line.startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        body = self._reader.read(length)
        if not status.startswith(b"HTTP/1.1 2"):
            raise RuntimeError(f"the board answered {status!r}: {body!r}")
        return body

    def close(self) -> None:
        self._reader.close()
        self.socket.close()
