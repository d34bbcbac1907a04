"""A box's approval queue, shown at a receiver and answered from there."""

import hashlib
import json
import sqlite3
from contextlib import closing

import pytest

from commanding import DELIVERED, judge, refused, report, signed_key, verdict
from granting import NOT_ALLOWED, asleep, configure, end_box, pending, pending_id, scopes
from harness.receiver import new_session, session_of
from harness.signing import Passkey
from harness.waiting import wait_until
from hosting import BRACKETS, Client, offer, output, pinned, program
from wire import SERVED

HOST = "docs.test"


@pytest.fixture
def docs(workspace, serve):
    configure(workspace)
    return serve(HOST)


@pytest.fixture
def client(workspace):
    offer(workspace, pinned(program(workspace, "tool", BRACKETS)))
    return Client(workspace)


def await_asking(receiver, count=1):
    """The event of the `count`th thing that was asked."""
    def asked():
        events = receiver.events_of("attention.needed")
        return list({event["data"]["attention_id"]: event for event in events}.values())[count - 1:]
    return receiver.wait(asked, "a box to ask")[0]


def signed_answer(receiver, event, decision, **options):
    return receiver.sign("permission.answer", session_of(event), decision=decision,
                         **{"for": event["data"]["attention_id"]}, **options)


def decide(receiver, event, decision, **options):
    return judge(receiver, signed_answer(receiver, event, decision, **options))


def request(box, host=HOST):
    wire = box.connect(host)
    wire.start()
    return wire


def ask_for(workspace, host=HOST):
    return workspace.start_garth("run", "--", "sh", "-c", f"garth request {host}; exec cat")


@pytest.mark.parametrize("tier", [1, 2])
def test_a_held_request_goes_on_when_allowed_and_not_when_denied(
        workspace, receiver, box, docs, serve, tier):
    other = serve("other.test")
    receiver.connect(workspace, tier=tier)
    wire = request(box)
    asked = await_asking(receiver)
    unwanted = request(box, "other.test")
    second = await_asking(receiver, 2)
    data = asked["data"]
    assert data["garth_text"] == f"Let the box of ~/project reach {HOST} until it ends"
    assert data["attention_id"] == "garth-" + hashlib.sha256(
        f"{data['garth_salt']}\n{data['garth_text']}".encode()).hexdigest()
    assert data["garth_salt"] != second["data"]["garth_salt"]
    assert docs.connections == 0

    assert decide(receiver, second, "deny") == decide(receiver, asked, "allow") == DELIVERED

    assert (wire.read_reply().outcome, unwanted.read_reply().outcome) == (SERVED, NOT_ALLOWED)
    receiver.await_event("attention.cleared", attention_id=data["attention_id"], how="answered")
    assert decide(receiver, second, "allow") == refused("no_attention")
    assert (scopes(workspace), other.connections) == ([(HOST, "box")], 0)
    workspace.garth("down")
    receiver.await_event("session.ended", session_of(asked))
    assert scopes(workspace) == []


def test_the_first_answer_counts(workspace, receiver, box, docs):
    receiver.connect(workspace)
    wire = request(box)
    asked = await_asking(receiver)
    late = receiver.enqueue(*(signed_answer(receiver, asked, word) for word in ("deny", "allow")))
    assert verdict(receiver.await_ack(late)) == refused("no_attention")
    assert wire.read_reply().outcome == NOT_ALLOWED

    ask_for(workspace, "second.test")
    asked = await_asking(receiver, 2)
    number = pending_id(workspace, "second.test")
    # The supervisor has no chance to tell of the denial.
    with asleep(workspace, 0):
        workspace.start_garth("deny", number)
        wait_until(lambda: not is_waiting(workspace, number), "the denial")
        assert decide(receiver, asked, "allow") == refused("no_attention")
    assert scopes(workspace) == []


def is_waiting(workspace, number):
    [store] = workspace.home.glob(".local/state/garth/projects/*/store.db")
    with closing(sqlite3.connect(store)) as database:
        return database.execute("SELECT 1 FROM approvals WHERE id = ? AND state = 'waiting'",
                                (number,)).fetchone()


def test_at_tier_0_nothing_is_held_shown_or_allowed(workspace, receiver, box, docs):
    receiver.connect(workspace, tier=0)
    assert box.ask(HOST).outcome == NOT_ALLOWED
    asked = await_asking(receiver)
    assert set(asked["data"]) == {"attention_id", "kind"}
    assert decide(receiver, asked, "allow", confirm=True) == refused("permission")
    assert HOST in pending(workspace)
    assert decide(receiver, asked, "deny") == DELIVERED
    assert pending(workspace) == {}
    assert not any(HOST.encode() in each.body for each in receiver.origin.requests)


def test_outside_the_allowed_folders_nothing_is_held_or_allowed(workspace, receiver, box, docs):
    receiver.connect(workspace, "--folder", workspace.new_checkout("second"))
    assert box.ask(HOST).outcome == NOT_ALLOWED
    asked = await_asking(receiver)
    assert decide(receiver, asked, "allow") == refused("folder")
    workspace.garth("control", "folders", "add", ".")
    assert decide(receiver, asked, "allow") == DELIVERED
    assert box.ask(HOST).outcome == SERVED


def test_a_host_command_needs_a_confirm(workspace, receiver, client):
    receiver.connect(workspace)
    added = Passkey()
    assert judge(receiver, signed_key(receiver, added)) == DELIVERED
    execution, twin = (client.start("tool", "two words", reason="a test") for _ in range(2))
    asked, twins = await_asking(receiver), await_asking(receiver, 2)
    line, note = asked["data"]["garth_text"].split("\n")
    assert line == f"{workspace.home}/tools/tool 'two words'"
    assert " in ~/project" in note and "a test" in note and asked["data"]["garth_needs_confirm"]
    assert decide(receiver, asked, "allow") == refused("permission")
    assert decide(receiver, asked, "allow", by=added, confirm=True) == refused("permission")
    assert client.status(execution)["approval_id"] == execution["approval_id"]

    assert decide(receiver, asked, "allow", confirm=True) == DELIVERED

    assert output(client.finish(execution)["chunks"]) == "[two words]"
    assert decide(receiver, asked, "allow", confirm=True) == refused("no_attention")
    assert decide(receiver, twins, "deny") == DELIVERED
    assert "denied" in client.finish(twin)["message"]


def test_what_is_cut_or_redacted_cannot_be_allowed(workspace, receiver, client):
    count = 0

    def allow(*args):
        nonlocal count
        client.start("tool", *args)
        asked = await_asking(receiver, count := count + 1)
        outcome = decide(receiver, asked, "allow", confirm=True)
        assert ("garth_salt" in asked["data"]) == (outcome == DELIVERED)
        return outcome
    token = "ghp_" + "a1B2" * 9
    receiver.connect(workspace, tier=1)
    assert (allow("short"), allow("long" * 50)) == (DELIVERED, refused("permission"))
    receiver.add_as_sink(workspace, tier=2)
    assert allow("long" * 50) == allow("me@example.test") == DELIVERED
    assert allow(token) == allow("--password", "swordfish") == refused("permission")
    receiver.add_as_sink(workspace, "--pii", tier=2)
    assert allow("me@example.test") == refused("permission")
    sent = json.dumps(receiver.events)
    assert token not in sent and "swordfish" not in sent


@pytest.mark.parametrize("ending", ["down", "kill"])
def test_an_id_ends_with_its_box(workspace, receiver, ending):
    receiver.connect(workspace)
    ask_for(workspace)
    stale = await_asking(receiver)
    end_box(workspace, ending)
    workspace.garth("up")
    # The host still waits in the queue, but is this box's to tell of only once it asks too.
    ask_for(workspace, "second.test")
    assert "second.test" in await_asking(receiver, 2)["data"]["garth_text"]
    ask_for(workspace)
    fresh = await_asking(receiver, 3)
    assert fresh["data"]["garth_text"] == stale["data"]["garth_text"]
    assert session_of(fresh) != session_of(stale)
    assert decide(receiver, stale, "allow") == refused("no_attention")
    assert decide(receiver, {**fresh, "data": stale["data"]}, "allow") == refused("no_attention")
    assert scopes(workspace) == []
    receiver.await_event("attention.cleared", attention_id=stale["data"]["attention_id"])
    assert decide(receiver, fresh, "allow") == DELIVERED


def test_no_hook_can_pass_for_the_queue(workspace, receiver):
    receiver.connect(workspace)
    forged = "garth-" + hashlib.sha256(b"salt\ntext").hexdigest()
    payload = {"tool_name": "Bash", "garth_salt": "salt", "garth_text": "text", "text": "text",
               "transcript_path": "/none", "session": "box-1", "approval": 1, "kind": "host"}
    report(workspace, "Ask", "garth:box-1", **payload)
    for name in (forged, "call-1"):
        report(workspace, "PermissionRequest", new_session("codex"), tool_use_id=name, **payload)
    for agent in ("garth", "codex"):
        workspace.run("/run/garth/bin/garth", "hook", agent, stdin=json.dumps(
            {**payload, "session_id": "boxed", "hook_event_name": "PermissionRequest",
             "tool_use_id": forged}))
    events = [await_asking(receiver, 1), await_asking(receiver, 2),
              receiver.await_event("attention.needed", "codex:boxed")]
    assert [event["data"]["attention_id"][:5] for event in events] == ["perm-", "call-", "perm-"]
    assert "garth_" not in json.dumps(events)
    assert {event["harness"]["name"] for event in receiver.events} == {"codex"}
