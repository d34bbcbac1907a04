"""sessionpipe's delivery scenarios, played against a real board through its ordinary routes."""

import json
import re
import secrets
import time
import uuid

import pytest

from harness.board import HELLO, event, new_id
from harness.programs import PROJECT
from harness.receiver import now_ms, timestamp

SCENARIOS = sorted((PROJECT / "../shared/conformance/delivery").glob("*.json"))
OFFERING_ALL = {**HELLO, "mode": "auto", "start": {"claude-code": {
    "permissions": ["read", "safe", "edits", "auto"], "permission": "auto", "any_model": True}}}


def matches(found, expected):
    if isinstance(expected, dict):
        return isinstance(found, dict) and all(
            key in found and matches(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return (isinstance(found, list) and len(found) == len(expected)
                and all(map(matches, found, expected)))
    return expected == "*" or (type(found), found) == (type(expected), expected)


class Player:
    """Has a method for each verb."""

    def __init__(self, board):
        self.board = board
        self.person = board.enrol()
        self.machine = self.person.pair()
        self.discovery = self.well_known({}).json
        self.said = HELLO
        run = secrets.token_hex(6)
        self.values = {"run12": run, "run": run[:8], "uuid": str(uuid.uuid4()),
                       "poll_key": secrets.token_urlsafe(32), "machine": self.machine.id,
                       "max_tier": self.discovery["max_tier"],
                       "max_tier+1": self.discovery["max_tier"] + 1}

    def filled(self, value):
        if isinstance(value, dict):
            return {key: self.filled(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self.filled, value))
        if not isinstance(value, str):
            return value
        if value.startswith("{") and value[1:-1] in self.values:
            return self.values[value[1:-1]]
        return re.sub(r"\{(\w+)\}", lambda found: self.values[found[1]], value)

    def play(self, step):
        step = self.filled(step)
        expected = step.pop("expect", {})
        (verb, terms), = step.items()
        answer = getattr(self, verb)(terms)
        if expected:
            body = answer.expect(expected["status"])
            assert matches(body, expected.get("body", "*")), (verb, body)

    def well_known(self, _):
        return self.board.request("GET", "/.well-known/sessionpipe")

    def send(self, terms):
        events, limits = terms["events"], self.discovery["batch"]
        if events == "{max_events+1 events}":
            events = [event("x.y", "conformance:s", seq) for seq in range(limits["max_events"] + 1)]
        elif events == "{one batch over max_bytes}":
            events = [event("x.y", "conformance:s", 0, padding="x" * limits["max_bytes"])]
        return self.board.request(
            "POST", self.discovery["endpoints"]["events"],
            {"events": [{**each, "id": new_id(), "time": timestamp(now_ms())} for each in events]},
            bearer="wrong" if terms.get("auth") == "wrong" else self.machine.sink_token,
            headers={"sessionpipe-protocol": "1", **terms.get("headers", {})})

    def read(self, terms):
        return self.person.request("GET", f"/session?ref={terms['session']}")

    def enqueue(self, terms):
        """Some scenarios queue what the hello did not offer, which the board would refuse."""
        fields = terms.get("message") or terms["sign"]
        life = fields.pop("expires_in_s", None) or terms["expires_in_s"]
        signed = self.person.sign(self.machine.id, fields.pop("kind"), fields.pop("session"),
                                  **fields)
        self.machine.hello(OFFERING_ALL)
        self.message = self.person.post("/commands", {**signed, "expires_in_s": life})["id"]
        self.machine.hello(self.said)

    def poll(self, terms):
        return self.machine.request("GET", f"?machine={self.machine.id}&wait={terms['wait']}")

    def ack(self, terms):
        return self.machine.request(
            "POST", "/ack", {"acks": [{"id": self.message, "at": timestamp(now_ms()), **terms}]})

    def hello(self, terms):
        self.said = terms["body"]
        return self.machine.request("POST", "/hello", self.said)

    def _pairing(self, method, query, terms):
        bearer = {"none": None, "sink": self.machine.sink_token, "wrong_poll_key": "w" * 43,
                  "poll_key": self.values["poll_key"]}[terms["auth"]]
        return self.board.request(method, f"{self.discovery['endpoints']['control']}/pair{query}",
                                  terms.get("body"), bearer=bearer)

    def pair_start(self, terms):
        answer = self._pairing("POST", "", terms)
        self.values["machine"], self.code = answer.json["machine"], answer.json["code"]
        return answer

    def pair_status(self, terms):
        return self._pairing("GET", f"?code={self.code}", terms)

    def approve(self, _):
        self.person.approve(self.code).expect()

    def wait_s(self, seconds):
        time.sleep(seconds)


@pytest.mark.skipif(not SCENARIOS, reason="sessionpipe's conformance data is not there")
@pytest.mark.parametrize("file", SCENARIOS, ids=[file.stem for file in SCENARIOS])
def test_scenario(start_board, database, file):
    scenario = json.loads(file.read_text())
    is_about_tiers = scenario.get("skip_when") == "max_tier == 3"
    player = Player(start_board(*["--max-tier", "2"] * is_about_tiers, database=database))
    assert scenario.get("capability", "events") in player.discovery["capabilities"]
    for step in scenario["steps"]:
        player.play(step)
