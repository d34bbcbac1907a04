"""A scriptable sessionpipe receiver on loopback, for one machine, and the person who signs."""

import json
import secrets
import threading
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlsplit

from harness import signing
from harness.origin import Origin, Request, Response, Script
from harness.signing import Json, Key, Passkey
from harness.workspace import Result, Word, Workspace

T = TypeVar("T")
API = "/api/sessionpipe/v1"
HOUR_MS = 3_600_000
PATIENCE = 60


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def timestamp(ms: int) -> str:
    return f"{datetime.fromtimestamp(ms // 1000, UTC):%Y-%m-%dT%H:%M:%S}.{ms % 1000:03}Z"


def new_session(harness: str = "claude-code") -> str:
    return f"{harness}:{uuid.uuid4()}"


def session_of(event: Json) -> str:
    return f"{event['harness']['name']}:{event['session']['id']}"


def answer(status: int, body: Any = None, **headers: str) -> Response:
    """A JSON response. `retry_after="1"` gives the header retry-after."""
    return Response(b"" if body is None else json.dumps(body).encode(), status,
                    {"content-type": "application/json",
                     **{name.replace("_", "-"): value for name, value in headers.items()}})


class Receiver:
    """Its routes are discovery, events, pair, paired, hello, poll, ack, off and files.

    To misbehave, queue scripts for a route with `script`, or set `meddle`, which sees every
    request. A script may call `serve` for the proper answer, or `stall`; None hangs up.
    """

    def __init__(self, max_tier: int = 3, **control: Any) -> None:
        self.discovery: Json = {
            "protocol": [1], "max_tier": max_tier, "auth": ["bearer"],
            "capabilities": ["events", "backfill", "forget", "control"],
            "endpoints": {"events": f"{API}/events", "control": f"{API}/control"},
            "batch": {"max_events": 50, "max_bytes": 262_144},
            "control": {"wait_max_s": 25, "open_pairing": True, "files": True, "inherit": True,
                        "signing": {"rp_id": signing.RP_ID, "algs": [-7, -257],
                                    "key_types": ["passkey", "device"]}, **control}}
        self.sink_token = "sink-" + secrets.token_hex(12)
        self.machine_token = "machine-" + secrets.token_hex(12)
        self.machine = "m_" + secrets.token_urlsafe(15)
        self.key: Key = Passkey()  # Approves pairings, and signs commands.
        self.approves = True  # Otherwise a pairing stays pending.
        self.pairings: list[Json] = []
        self.hellos: list[Json] = []
        self.events: list[Json] = []  # Each once, in order of arrival.
        self.duplicates = 0
        self.acks: list[Json] = []
        self.messages: dict[str, Json] = {}  # Those not yet acked.
        self.files: dict[str, bytes] = {}
        self.meddle: Script | None = None
        self._scripts: defaultdict[str, deque[Script | Response]] = defaultdict(deque)
        self._seen: set[tuple[str, int]] = set()
        self._codes: dict[str, Json] = {}
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self.origin = Origin(self._dispatch)
        self.url = f"http://{self.origin.endpoint}"

    def close(self) -> None:
        self._closed.set()
        with self._changed:
            self._changed.notify_all()
        self.origin.server_close()

    # What the person does.

    def connect(self, workspace: Workspace, *more: Word, tier: int = 2, **options: Any) -> Result:
        """Pairs by `garth connect`, which allows the checkout, and awaits the daemon's hello."""
        hellos = len(self.hellos)
        result = workspace.garth("connect", self.url, "--tier", str(tier), *more, **options)
        if result.returncode == 0:
            self.wait(lambda: len(self.hellos) > hellos, "a hello")
        return result

    def add_as_sink(self, workspace: Workspace, *more: Word, tier: int = 2) -> Result:
        return workspace.garth("sink", "add", self.url, "--tier", str(tier), "--token", "-", *more,
                               stdin=self.sink_token + "\n")

    def sign(self, kind: str, session: str, *, confirm: bool = False, by: Key | None = None,
             **fields: Any) -> Json:
        """Signs with a day key, or with `confirm` by the key itself."""
        text = signing.command(**{"machine": self.machine, "iat": now_ms(), "kind": kind,
                                  "session": session, **fields})
        key, signed_ms = by or self.key, json.loads(text)["iat"]
        return key.confirm(text) if confirm else key.grant(text, signed_ms, signed_ms + HOUR_MS)

    def enqueue(self, *signed: Json, lifetime_ms: int = HOUR_MS) -> str:
        """Queues messages for one poll. Returns the last one's id."""
        with self._changed:
            for each in signed:
                message = {"id": "0" + secrets.token_hex(13)[1:].upper(), "at": timestamp(now_ms()),
                           "expires_at": timestamp(now_ms() + lifetime_ms), **each}
                self.messages[message["id"]] = message
            self._changed.notify_all()
        return str(message["id"])

    def send(self, kind: str, session: str, **options: Any) -> str:
        """Signs and queues a command. Returns its message's id."""
        return self.enqueue(self.sign(kind, session, **options))

    def command(self, kind: str, session: str, **options: Any) -> Json:
        """Sends a command, and returns its final ack."""
        return self.await_ack(self.send(kind, session, **options))

    def upload(self, name: str, content: bytes, media_type: str = "text/plain") -> Json:
        """Returns the entry for a command's `files`."""
        digest = signing.encoded(signing.sha256(content))
        self.files[digest] = content
        return {"name": name, "type": media_type, "size": len(content), "sha256": digest}

    # What has arrived.

    def wait(self, probe: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
        """Returns the first true value of `probe`, which is tried after each request."""
        with self._changed:
            if value := self._changed.wait_for(probe, timeout):
                return value
        raise TimeoutError(f"waited {timeout} s for {what}; the last acks: {self.acks[-5:]}; "
                           f"the last events: {[event['type'] for event in self.events[-10:]]}")

    def acks_of(self, message_id: str, outcome: str | None = None) -> list[Json]:
        """Those with that outcome; by default, the final ones."""
        return [ack for ack in self.acks if ack["id"] == message_id and (
            ack["outcome"] == outcome if outcome else ack["outcome"] not in ("taken", "progress"))]

    def await_ack(self, message_id: str, outcome: str | None = None,
                  timeout: float = PATIENCE) -> Json:
        return self.wait(lambda: self.acks_of(message_id, outcome),
                         f"the {outcome or 'final'} ack of {message_id}", timeout)[0]

    def events_of(self, kind: str, session: str | None = None, /, **data: Any) -> list[Json]:
        return [event for event in self.events
                if event["type"] == kind and session in (None, session_of(event))
                and data.items() <= event["data"].items()]

    def await_event(self, kind: str, session: str | None = None, /, *, count: int = 1,
                    timeout: float = PATIENCE, **data: Any) -> Json:
        """The `count`th event of that type whose data has these members."""
        return self.wait(lambda: self.events_of(kind, session, **data)[count - 1:],
                         f"{kind} {data or ''}", timeout)[0]

    def requests(self, route: str) -> list[Request]:
        return [request for request in self.origin.requests if self.route(request) == route]

    # The server.

    def script(self, route: str, *scripts: Script | Response) -> None:
        """Each answers one of the route's next requests."""
        self._scripts[route].extend(scripts)

    def stall(self, _: Request) -> None:
        self._closed.wait()

    @staticmethod
    def route(request: Request) -> str:
        path = urlsplit(request.target).path.removeprefix(API)
        if path.startswith("/control/files/"):
            return "files"
        return {("GET", "/.well-known/sessionpipe"): "discovery", ("POST", "/events"): "events",
                ("POST", "/control/pair"): "pair", ("GET", "/control/pair"): "paired",
                ("POST", "/control/hello"): "hello", ("GET", "/control"): "poll",
                ("POST", "/control/ack"): "ack", ("POST", "/control/off"): "off",
                }.get((request.method, path), "unknown")

    def _dispatch(self, request: Request) -> Response | None:
        with self._changed:
            self._changed.notify_all()
            queued = self._scripts[self.route(request)]
            script = queued.popleft() if queued else self.meddle or self.serve
        return script if isinstance(script, Response) else script(request)

    def serve(self, request: Request) -> Response:
        """Does what a request asks, and returns the proper answer."""
        with self._changed:
            response = self._serve(request)
            self._changed.notify_all()
        return response

    def _serve(self, request: Request) -> Response:
        route = self.route(request)
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        query = {name: each[0] for name, each in parse_qs(urlsplit(request.target).query).items()}
        body = json.loads(request.body or "{}")
        match route:
            case "unknown":
                return answer(404, {})
            case "discovery":
                return answer(200, self.discovery)
            case "pair":
                return self._offer_pairing(body, bearer)
            case "paired":
                return self._state_of_pairing(query["code"], bearer)
        if bearer != (self.sink_token if route == "events" else self.machine_token):
            return answer(401, {"reason": "unauthorized"})
        match route:
            case "events":
                return self._take_events(body["events"])
            case "poll":
                self._changed.wait_for(lambda: self.messages or self._closed.is_set(),
                                       int(query["wait"]))
                messages = list(self.messages.values())
                return answer(200, {"messages": messages}) if messages else answer(204)
            case "ack":
                self.acks += body["acks"]
                for ack in body["acks"]:
                    self.messages.pop(ack["id"], None)
                return answer(202, {})
            case "files":
                content = self.files.get(request.target.rpartition("/")[2])
                return answer(404, {}) if content is None else Response(content)
            case "hello":
                self.hellos.append(body)
        return answer(204)

    def _take_events(self, events: list[Json]) -> Response:
        max_tier = self.discovery["max_tier"]
        if any(event["tier"] > max_tier for event in events):
            return answer(403, {"reason": "tier_above_max", "max_tier": max_tier})
        before = len(self.events)
        for event in events:
            if (key := (session_of(event), event["session"]["seq"])) not in self._seen:
                self._seen.add(key)
                self.events.append(event)
        accepted = len(self.events) - before
        self.duplicates += len(events) - accepted
        return answer(202, {"accepted": accepted, "duplicates": len(events) - accepted,
                            "rejected": [], "max_tier": max_tier})

    def _offer_pairing(self, body: Json, bearer: str) -> Response:
        is_open = not bearer and "poll_key" in body and self.discovery["control"]["open_pairing"]
        if not is_open and bearer != self.sink_token:
            return answer(401, {"reason": "unauthorized"})
        if body.get("machine", self.machine) != self.machine:
            return answer(404, {"reason": "unknown_machine"})
        self.pairings.append(body)
        code = secrets.token_urlsafe(9)
        self._codes[code] = body
        return answer(201, {"machine": self.machine, "code": code, "url": f"{self.url}/pair/{code}",
                            "check": "481516", "expires_at": timestamp(now_ms() + 600_000)})

    def _state_of_pairing(self, code: str, bearer: str) -> Response:
        if (offer := self._codes.get(code)) is None:
            return answer(404, {})
        if bearer != offer.get("poll_key", self.sink_token):
            return answer(401, {"reason": "unauthorized"})
        if not self.approves:
            return answer(200, {"status": "pending"})
        del self._codes[code]
        paired = {"status": "paired", "key": self.key.record,
                  "proof": self.key.answer("pair", f"sessionpipe.pair:{self.machine}:{code}")}
        if not self.hellos or "machine" not in offer:
            paired["token"] = self.machine_token
        if "poll_key" in offer:
            paired |= {"sink_token": self.sink_token, "account": "tester@example.test"}
        return answer(200, paired)
