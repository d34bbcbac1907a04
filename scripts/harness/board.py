"""A real board, and people and machines that use only its ordinary routes.

    person = board.enrol()
    machine = person.pair()
    machine.send(event("session.started", session, 0))
    person.send(machine.id, "prompt", session, text="go on")
    machine.poll()
"""

import http.client
import json
import os
import re
import secrets
import shutil
import signal
import sqlite3
import ssl
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

from harness import signing
from harness.postgres import free_port, psql
from harness.programs import GARTH
from harness.receiver import API, HOUR_MS, PATIENCE, now_ms, timestamp
from harness.signing import Json, Key, Passkey
from harness.waiting import wait_until
from harness.workspace import Word, Workspace

K = TypeVar("K", bound=Key)
PAGE = "/api/board"
OLD_HELLO: Json = {"name": "laptop", "version": "0.9.0", "harnesses": ["claude-code"],
                   "modes": ["resume"], "folders": ["/home/me/project"], "mode": "safe"}
HELLO: Json = {
    **OLD_HELLO, "version": "0.10.0", "files": True, "prompt_files": True,
    "key_types": ["passkey", "device"],
    "start": {"claude-code": {"permissions": ["read", "safe"], "permission": "safe",
                              "models": ["opus"]}}}


def new_id() -> str:
    return "0" + secrets.token_hex(13)[1:].upper()


def event(kind: str, session: str, seq: int, /, *, tier: int = 2, about: Json = {},
          time_ms: int | None = None, **data: Any) -> Json:
    """`about` adds to the session block."""
    harness, _, name = session.partition(":")
    return {"protocol": 1, "id": new_id(), "type": kind, "time": timestamp(time_ms or now_ms()),
            "tier": tier, "harness": {"name": harness},
            "session": {"id": name, "seq": seq, **about},
            "privacy": {"rulesets": ["secrets@1"] if tier else [], "pii": False}, "data": data}


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body) if self.body else None

    def expect(self, *statuses: int) -> Any:
        """Returns the JSON, if the status is one of these, or by default any success."""
        assert self.status in (statuses or range(200, 300)), (self.status, self.body)
        return self.json


class Board:
    """`garth board serve` on a free port, with `more` arguments. `trusted_ca` is for its TLS."""

    def __init__(self, *more: Word, database: str | None = None, env: Mapping[str, str] = {},
                 trusted_ca: Path | None = None, port: int = 0) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="board-", dir="/home"))
        self.database = database or str(self.home / "board.db")
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "USER": os.environ["USER"],
                    "XDG_RUNTIME_DIR": os.environ["XDG_RUNTIME_DIR"], **env}
        self.more = more
        self.trusted_ca = trusted_ca
        self.port = port or free_port()
        self.start()

    def start(self, *more: Word, under: Sequence[Word] = ()) -> None:
        """Also after `kill`, on the same port. `under` is a command such as faketime."""
        with (self.home / "log").open("w") as log:
            self.process = subprocess.Popen(
                [*under, GARTH, "board", "serve", "--listen", f"127.0.0.1:{self.port}",
                 "--database", self.database, *self.more, *more], cwd=self.home, env=self.env,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)

        def announced() -> re.Match[str] | None:
            if self.process.poll() is not None:
                raise RuntimeError(f"the board exited with {self.process.returncode}: {self.log}")
            return re.search(r"the board is at (\S+);", self.log)
        self.url = wait_until(announced, "the board to start", PATIENCE)[1]
        self.rp_id = str(urlsplit(self.url).hostname)

    def kill(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def restart(self, ahead: str = "") -> None:
        """With its clock `ahead`, as in "+3d"."""
        self.kill()
        self.start(under=["faketime", "--exclude-monotonic", "-f", ahead] if ahead else [])

    def close(self) -> None:
        self.kill()
        print(re.sub(r"(?s).*the board is at [^\n]*\n", "", self.log), end="")  # Only its errors.
        shutil.rmtree(self.home)

    @property
    def log(self) -> str:
        return (self.home / "log").read_text()

    @property
    def first_link(self) -> str:
        return str(re.findall(r"\S+/#/join/\w+", self.log)[0])

    def sql(self, statement: str) -> list[list[str]]:
        """What someone who has the database can do."""
        if "://" in self.database:
            return psql(self.database, statement)
        with closing(sqlite3.connect(self.database, PATIENCE, isolation_level=None)) as database:
            return [list(map(str, row)) for row in database.execute(statement)]

    def connection(self) -> http.client.HTTPConnection:
        if self.trusted_ca:
            return http.client.HTTPSConnection(
                urlsplit(self.url).netloc, timeout=PATIENCE,
                context=ssl.create_default_context(cafile=self.trusted_ca))
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def request(self, method: str, path: str, body: Any = None, *, bearer: str | None = None,
                headers: Mapping[str, str | None] = {}) -> Answer:
        """A body that is not bytes goes as JSON. A header that is None is left out."""
        fields = {"host": urlsplit(self.url).netloc, "content-type": "application/json",
                  "authorization": bearer and f"Bearer {bearer}",
                  **{name.lower(): value for name, value in headers.items()}}
        with closing(self.connection()) as connection:
            connection.request(
                method, path, body if isinstance(body, bytes | None) else json.dumps(body).encode(),
                {name: value for name, value in fields.items() if value is not None})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def send(self, token: str, *events: Json) -> Answer:
        return self.request("POST", f"{API}/events", {"events": events}, bearer=token,
                            headers={"sessionpipe-protocol": "1"})

    def own(self, key: K) -> K:
        """Makes a key one for this board's name."""
        key.rp_id, key.origin = self.rp_id, self.url
        return key

    def enrol(self, name: str = "Ada", link: str | None = None, key: Key | None = None) -> "Person":
        """By default the owner, with the link that the first start printed."""
        person = Person(self, self.own(key or Passkey()))
        person.post("/enrol", {"invite": (link or self.first_link).rpartition("/")[2], "name": name,
                               "key": person.key.record, "key_name": "Phone"})
        return person


@dataclass
class Machine:
    """A scripted one. For a real daemon, see `Person.connect`."""

    board: Board
    id: str
    token: str
    sink_token: str

    def request(self, method: str, path: str, body: Any = None) -> Answer:
        return self.board.request(method, f"{API}/control{path}", body, bearer=self.token)

    def send(self, *events: Json) -> Any:
        return self.board.send(self.sink_token, *events).expect(202)

    def hello(self, hello: Json) -> None:
        self.request("POST", "/hello", {"keys": [], **hello}).expect(204)

    def poll(self, wait: int = 0) -> list[Json]:
        found = self.request("GET", f"?machine={self.id}&wait={wait}").expect(200, 204)
        return list(found["messages"]) if found else []

    def ack(self, message_id: str, outcome: str = "delivered", **fields: Any) -> None:
        ack = {"id": message_id, "outcome": outcome, "at": timestamp(now_ms()), **fields}
        self.request("POST", "/ack", {"acks": [ack]}).expect(202)


@dataclass
class Person:
    """A browser with a key. Its paths are under /api/board."""

    board: Board
    key: Key
    cookie: str | None = None

    def request(self, method: str, path: str, body: Any = None,
                headers: Mapping[str, str | None] = {}) -> Answer:
        answer = self.board.request(method, PAGE + path, body, headers={
            "origin": self.board.url, "cookie": self.cookie, **headers})
        self.cookie = answer.headers.get("set-cookie", "").partition(";")[0] or self.cookie
        return answer

    def get(self, path: str, **query: Any) -> Any:
        return self.request("GET", f"{path}?{urlencode(query)}" if query else path).expect()

    def post(self, path: str, body: Any = {}) -> Any:
        return self.request("POST", path, body).expect()

    def sign_in(self) -> None:
        challenge = self.post("/challenge")["challenge"]
        self.post("/signin", {"challenge": challenge,
                              "assertion": self.key.answer("signin", challenge)})

    def invite(self, name: str) -> "Person":
        return self.board.enrol(name, self.post("/invitations", {"for": "person"})["url"])

    def new_token(self, name: str = "sink") -> str:
        return str(self.post("/tokens", {"name": name})["token"])

    def approve(self, code: str, by: Key | None = None) -> Answer:
        shown = self.request("GET", f"/pairing?code={code}")
        return shown if shown.status != 200 else self.request("POST", "/pairing", {
            "code": code, "proof": (by or self.key).answer(
                "pair", f"sessionpipe.pair:{shown.json['machine']}:{code}")})

    def pair(self, hello: Json = HELLO, token: str | None = None) -> Machine:
        """By open pairing, whose rate is limited, unless given a sink token."""
        poll_key = secrets.token_urlsafe(32)
        code = self.board.request(
            "POST", f"{API}/control/pair", hello if token else {**hello, "poll_key": poll_key},
            bearer=token).expect(201)["code"]
        self.approve(code).expect()
        paired = self.board.request("GET", f"{API}/control/pair?code={code}",
                                    bearer=token or poll_key).expect(200)
        return Machine(self.board, paired["machine"], paired["token"], paired["sink_token"])

    def connect(self, workspace: Workspace, *more: Word, tier: int = 2) -> str:
        """Pairs a real daemon by `garth connect`. Returns the machine's id, once it is online."""
        process = workspace.start_garth("connect", self.board.url, "--tier", str(tier), *more)
        assert process.stderr
        said = ""
        while not (link := re.search(r"/#/pair/([\w-]+)\s", said)):
            line = process.stderr.readline()
            assert line, said
            said += line
        machine = str(self.approve(link[1]).expect()["machine"])
        said += process.communicate(timeout=PATIENCE)[1]
        assert process.returncode == 0, said
        wait_until(lambda: bool(self.machines()[machine]["online"]), "a poll", PATIENCE)
        return machine

    def machines(self) -> dict[str, Json]:
        return {machine["id"]: machine for machine in self.get("/machines")["machines"]}

    def sessions(self, **query: Any) -> list[Json]:
        return list(self.get("/sessions", **query)["sessions"])

    def sign(self, machine: str, kind: str, session: str, *, confirm: bool = False,
             by: Key | None = None, **fields: Any) -> Json:
        """Signs with a day key, or with `confirm` by the key itself."""
        now, key = now_ms(), by or self.key
        text = signing.command(**{"machine": machine, "iat": now, "kind": kind, "session": session,
                                  **fields})
        return key.confirm(text) if confirm else key.grant(text, now, now + HOUR_MS)

    def send(self, machine: str, kind: str, session: str, **options: Any) -> str:
        """Signs and queues a command. Returns its id."""
        return str(self.post("/commands", self.sign(machine, kind, session, **options))["id"])

    def command(self, session: str, message_id: str) -> Json:
        commands: list[Json] = self.get("/session", ref=session)["commands"]
        return next(each for each in commands if each["id"] == message_id)

    def await_outcome(self, session: str, message_id: str) -> Json:
        def finished() -> Json | None:
            command = self.command(session, message_id)
            return None if command["outcome"] in ("queued", "taken") else command
        return wait_until(finished, f"the final ack of {message_id}", PATIENCE)

    def upload(self, name: str, content: bytes, media_type: str = "text/plain") -> Json:
        """Returns the entry for a command's `files`."""
        digest = signing.encoded(signing.sha256(content))
        self.request("PUT", f"/files/{digest}", content).expect(201)
        return {"name": name, "type": media_type, "size": len(content), "sha256": digest}
