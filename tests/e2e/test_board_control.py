"""Pairing with the board, and what it queues for a machine."""

import json
import random
import secrets

import pytest

from commanding import heard, install_agent, unbox
from harness.board import HELLO, OLD_HELLO
from harness.receiver import API, PATIENCE, new_session
from harness.signing import DeviceKey, Passkey
from harness.waiting import wait_until

SESSION = new_session()
START = {"text": "begin", "cwd": "/home/me/project"}


@pytest.fixture
def person(board):
    return board.enrol()


def refusal(person, signed):
    return person.request("POST", "/commands", signed).expect(400, 404)["reason"]


def owed(machine):
    return [message["id"] for message in machine.poll()]


def add_device_key(person):
    key = person.board.own(DeviceKey())
    person.post("/keys", {"key": key.record, "name": "Watch"})
    return key


class Pairing:
    def __init__(self, board, poll_key=None, hello=HELLO, **more):
        self.board, self.poll_key = board, poll_key or secrets.token_urlsafe(32)
        self.answer = board.request("POST", f"{API}/control/pair",
                                    {**hello, "poll_key": self.poll_key, **more})
        self.code, self.machine = map(self.answer.json.get, ("code", "machine"))

    def status(self):
        return self.board.request("GET", f"{API}/control/pair?code={self.code}",
                                  bearer=self.poll_key).expect(200)


def test_an_old_machine_is_sent_only_what_its_last_hello_takes(person):
    machine, device = person.pair(OLD_HELLO), add_device_key(person)
    files = [person.upload("a.txt", b"a")]
    newer = [person.sign(machine.id, kind, session, **fields) for kind, session, fields in [
        ("start", SESSION, {**START, "permission": "read"}),
        ("start", SESSION, {**START, "model": "opus"}),
        ("start", SESSION, {**START, "cwd": "~/project"}),
        ("start", SESSION, {**START, "files": files}),
        ("prompt", SESSION, {"text": "look", "files": files}),
        ("key.add", "sessionpipe:keys", {"key": device.record, "confirm": True}),
        ("cancel", SESSION, {"by": device}),
        ("cancel", SESSION, {"by": device, "confirm": True})]]
    assert {refusal(person, signed) for signed in newer} == {"unsupported"}
    plain = [person.send(machine.id, "start", SESSION, **START)]
    assert owed(machine) == plain

    machine.hello(HELLO)
    queued = [person.post("/commands", signed)["id"] for signed in newer]
    assert owed(machine) == plain + queued
    for session, more in [(SESSION, {"permission": "auto"}), (SESSION, {"model": "other"}),
                          (new_session("codex"), {})]:
        assert refusal(person, person.sign(machine.id, "start", session, **START, **more)
                       ) == "unsupported"
    machine.hello(OLD_HELLO)
    assert owed(machine) == plain


def test_a_hello_is_shown_as_it_was_said_but_for_agents_that_are_not_there(person):
    machine = person.pair()
    assert not person.machines()[machine.id]["online"]
    machine.hello({**HELLO, "mode": "inherit", "start": {**HELLO["start"], "codex": {}}})
    machine.request("POST", "/hello", {**HELLO, "mode": "bypass"}).expect(400)
    machine.poll()
    shown = person.machines()[machine.id]
    assert (shown["online"], shown["hello"]) == (True, {**HELLO, "mode": "inherit", "keys": []})


def test_a_command_is_relayed_unaltered_and_its_acks_are_shown(board, person):
    machine, other = person.pair(), person.pair()
    signed = person.sign(machine.id, "start", SESSION, **START, permission="safe", note="é\0")
    assert refusal(person.invite("Bob"), signed) == "not_found"
    assert refusal(person, person.sign(machine.id, "cancel", SESSION, by=board.own(Passkey()))
                   ) == "untrusted_key"
    sent = person.post("/commands", signed)["id"]
    assert refusal(person, signed) == "replay"
    other.ack(sent)
    message, = machine.poll()
    assert signed.items() <= message.items() and other.poll() == []

    machine.ack(sent, "taken", applied={"permission": "read"})
    machine.ack(sent, "progress", seq=2, reply="one two")
    machine.ack(sent, "progress", seq=1, reply="one")
    shown = person.command(SESSION, sent)
    assert (shown["outcome"], shown["ack"]["reply"], owed(machine)) == ("taken", "one two", [])
    board.restart("+36m")
    assert owed(machine) == [sent]
    machine.ack(sent, reply="all")
    machine.ack(sent, "failed")
    shown = person.command(SESSION, sent)
    assert (shown["outcome"], shown["ack"]["reply"], shown["ack"]["applied"], owed(machine)) == (
        "delivered", "all", {"permission": "read"}, [])


def test_a_command_that_is_taken_and_never_finished_expires(board, person):
    machine = person.pair()
    sent = person.post("/commands", {**person.sign(machine.id, "prompt", SESSION, text="go"),
                                     "expires_in_s": 300})["id"]
    machine.ack(sent, "taken")
    for ahead, outcome in (("+10m", "taken"), ("+40m", "expired")):
        board.restart(ahead)
        assert person.command(SESSION, sent)["outcome"] == outcome
    assert "never said" in person.command(SESSION, sent)["ack"]["detail"]
    machine.ack(sent)
    assert person.command(SESSION, sent)["outcome"] == "delivered"


def test_an_account_over_its_size_loses_its_oldest_finished_commands(start_board, database):
    board = start_board("--keep-mb", "1", database=database)
    person = board.enrol()
    machine = person.pair()
    sent = [person.send(machine.id, "prompt", SESSION, text="x" * 20_000) for _ in range(30)]
    for each in sent[1:]:
        machine.ack(each, reply="y" * 20_000)
    board.restart()

    def kept():
        return {each["id"] for each in person.get("/session", ref=SESSION)["commands"]}

    wait_until(lambda: sent[1] not in kept(), "the oldest to go", PATIENCE)
    assert {sent[0], *sent[-20:]} <= kept()


def test_one_address_cannot_fill_the_room_for_pairings(board):
    for _ in range(2):
        board.restart()
        assert all(Pairing(board).code for _ in range(50))
    assert "pairings are waiting" in Pairing(board).answer.expect(429)["detail"]
    board.sql("UPDATE pairings SET address = '192.0.2.1'")
    Pairing(board).answer.expect(201)


def test_a_queue_is_bounded_and_goes_with_its_machine(board, person):
    machine = person.pair()
    signed = [person.sign(machine.id, "cancel", SESSION, confirm=True) for _ in range(201)]
    queued = [person.post("/commands", each)["id"] for each in signed[:200]]
    assert "waiting" in person.request("POST", "/commands", signed[200]).expect(429)["detail"]
    assert owed(machine) == queued[:20]
    machine.ack(queued[0])
    person.post("/commands", signed[200])
    machine.request("POST", "/off", {}).expect(204)
    machine.request("GET", f"?machine={machine.id}").expect(401)
    assert (person.machines(), board.sql("SELECT id FROM commands")) == ({}, [])


def test_a_file_is_kept_for_its_account_until_its_command_expires(board, person):
    machine, strangers = person.pair(), person.invite("Bob").pair()
    content = b"\0\\x" + random.Random(0).randbytes(1 << 20)
    file, unused = person.upload("a.bin", content), person.upload("b.txt", b"b")
    person.request("PUT", f"/files/{file['sha256']}", b"other").expect(400)
    for wrong in ({"size": 1}, {"sha256": "A" * 43}):
        assert refusal(person, person.sign(machine.id, "prompt", SESSION, text="look",
                                           files=[{**file, **wrong}])) == "file"
    sent = person.send(machine.id, "prompt", SESSION, text="look", files=[file])

    def fetch(entry, by=machine):
        return by.request("GET", f"/files/{entry['sha256']}")

    assert (fetch(unused).body, fetch(file, strangers).status) == (b"b", 404)
    for offset, entry in (("+23h", unused), ("+25h", file)):
        board.restart(offset)
        wait_until(lambda: fetch(entry).status == 404, "the file to go", PATIENCE)
        assert entry is file or (fetch(file).body, owed(machine)) == (content, [sent])
    assert (owed(machine), person.command(SESSION, sent)["outcome"]) == ([], "expired")


def test_a_device_key_pairs_only_a_machine_that_takes_one(board, person):
    device = add_device_key(person)
    old, new = Pairing(board, hello=OLD_HELLO), Pairing(board)
    assert person.approve(old.code, device).expect(400)["reason"] == "unsupported"
    assert person.approve(new.code, board.own(DeviceKey())).expect(400)["reason"] == "bad_assertion"
    person.approve(new.code, device).expect()
    assert (old.status()["status"], new.status()["key"]) == ("pending", device.record)


def test_an_open_pairing_is_its_first_visitors_and_can_be_renewed(board, person):
    other, first = person.invite("Bob"), Pairing(board)
    assert person.get("/pairing", code=first.code)["check"] == first.answer.json["check"]
    other.approve(first.code).expect(404)
    assert first.poll_key not in str(board.sql("SELECT * FROM pairings"))

    board.restart("+11m")
    assert first.status() == {"status": "expired"}
    person.approve(first.code).expect(404)
    Pairing(board, machine=first.machine).answer.expect(404)
    renewed = Pairing(board, first.poll_key, machine=first.machine)
    person.approve(renewed.code).expect()
    paired = renewed.status()
    assert (paired["account"], list(person.machines())) == ("Ada", [first.machine])
    assert paired["token"] != paired["sink_token"]

    # Knowing a machine's id gets nobody its token, nor the machine for their own account.
    again = Pairing(board, machine=first.machine)
    other.approve(again.code).expect(404)
    person.approve(again.code).expect()
    assert "token" not in again.status() and other.machines() == {}


def test_a_real_daemon_refuses_a_command_that_was_altered_in_the_database(board, person, workspace):
    install_agent(workspace)
    machine = person.connect(workspace)
    unbox(workspace)

    def start(text):
        session = new_session()
        return session, person.send(machine, "start", session, text=text, confirm=True,
                                    cwd=str(workspace.checkout))

    # A command queued while the machine is away.
    workspace.garth("daemon", "stop")
    altered, honest = start("harmless"), start("honest")
    board.sql("UPDATE commands SET message = replace(message, 'harmless', 'harmful')")
    workspace.garth("daemon", "start")
    shown = person.await_outcome(*altered)
    assert json.loads(shown["cmd"])["text"] == "harmful"
    assert (shown["outcome"], shown["ack"]["code"]) == ("refused", "bad_assertion")
    assert person.await_outcome(*honest)["outcome"] == "delivered"
    message, = heard(workspace.checkout)
    assert "honest" in message
