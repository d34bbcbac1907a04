"""`garth connect`, and the `garth control` commands that set what a receiver may do."""

import hashlib
import json
from contextlib import closing

import pytest

from commanding import (
    DELIVERED, heard, install_agent, is_obeyed, judge, refused, report, signed_key, signed_start,
    start, unbox, verdict)
from granting import complaint
from harness.receiver import Receiver, answer, new_session
from harness.signing import DeviceKey, Passkey
from harness.waiting import wait_until
from surroundings import is_running, link, living_processes, write


@pytest.fixture
def other():
    with closing(Receiver()) as made:
        yield made


def status(workspace):
    return workspace.garth_json("control", "status")[0]


def key_ids(workspace):
    return [row["id"] for row in workspace.garth_json("control", "keys")]


def await_hello(receiver, **fields):
    return receiver.wait(lambda: [hello for hello in receiver.hellos[-1:]
                                  if fields.items() <= hello.items()], f"a hello with {fields}")[0]


def log_in(workspace):
    write(workspace.home / ".claude/settings.json", "{}")
    write(workspace.home / ".claude.json", json.dumps(
        {"oauthAccount": {"accountUuid": "account-1", "emailAddress": "me@example.test"}}))


def test_open_pairing_shows_the_digits_and_the_account_and_adds_a_sink(workspace, receiver):
    said = receiver.connect(workspace).stderr
    for part in (f"{receiver.url}/pair/", "481516", "tester@example.test", str(workspace.checkout)):
        assert part in said
    assert receiver.machine_token not in said and receiver.sink_token not in said
    assert "authorization" not in receiver.requests("pair")[0].headers
    assert is_obeyed(receiver, receiver.key)
    report(workspace, "SessionStart", session := new_session(), source="startup")
    assert receiver.await_event("session.started", session)["tier"] == 2


def test_a_closed_receiver_needs_its_token(workspace, receiver):
    receiver.discovery["control"]["open_pairing"] = False
    assert "--token -" in complaint(workspace, "control", "pair", receiver.url)
    assert "401" in complaint(workspace, "control", "pair", receiver.url, "--token", "wrong-token")
    assert status(workspace)["receivers"] == []

    workspace.garth("control", "pair", receiver.url, "--token", "-", stdin=receiver.sink_token)

    assert "poll_key" not in receiver.pairings[0]
    assert is_obeyed(receiver, receiver.key)
    assert workspace.garth_json("sink", "ls") == []


def test_a_receiver_without_control_is_sent_nothing(workspace, receiver):
    receiver.discovery["capabilities"].remove("control")
    assert "garth sink add" in complaint(workspace, "connect", receiver.url)
    assert receiver.origin.requests == receiver.requests("discovery")


def test_an_expired_code_is_renewed_for_the_same_machine(workspace, receiver):
    receiver.script("paired", answer(200, {"status": "pending"}), answer(503), lambda _: None,
                    answer(200, {"status": "expired"}), answer(404, {}))
    assert receiver.connect(workspace).stderr.count("expired") == 2
    assert [offer.get("machine") for offer in receiver.pairings] == [None, *[receiver.machine] * 2]
    assert is_obeyed(receiver, receiver.key)


@pytest.mark.parametrize("kind", [Passkey, DeviceKey])
def test_only_the_key_that_signed_this_pairing_is_trusted(workspace, receiver, kind):
    receiver.key = kind()
    for change in ({"key": {**kind().record, "id": receiver.key.id}}, {"key": kind().record},
                   {"proof": receiver.key.answer("pair", f"sessionpipe.pair:{receiver.machine}:x")},
                   {"proof": None}):
        receiver.script("paired", lambda request: answer(
            200, {**json.loads(receiver.serve(request).body), **change}))
        assert "nothing was paired" in complaint(workspace, "connect", receiver.url)
    assert key_ids(workspace) == workspace.garth_json("sink", "ls") == []
    assert status(workspace)["folders"] == []

    receiver.connect(workspace)

    [row] = workspace.garth_json("control", "keys")
    assert row["kind"] == ("device" if kind is DeviceKey else "passkey")
    assert is_obeyed(receiver, receiver.key)
    assert judge(receiver, signed_key(receiver, receiver.key, confirm=True)) == DELIVERED


def test_a_second_key_is_enrolled_and_the_first_removed(workspace, receiver):
    receiver.connect(workspace)
    first, receiver.key = receiver.key, DeviceKey()
    assert not is_obeyed(receiver, receiver.key)

    workspace.garth("control", "pair", receiver.url)

    await_hello(receiver, keys=[first.id, receiver.key.id])
    assert is_obeyed(receiver, first) and is_obeyed(receiver, receiver.key)

    workspace.garth("control", "keys", "rm", "--", first.id[:8])

    assert not is_obeyed(receiver, first) and is_obeyed(receiver, receiver.key)
    await_hello(receiver, keys=[receiver.key.id])


def test_keys_rm_takes_only_the_key_that_is_meant(workspace, receiver):
    receiver.connect(workspace)
    for name in ("a" * 16, "a" * 17, "-" + "a" * 16):
        key = Passkey()
        key.id = name
        assert judge(receiver, signed_key(receiver, key)) == DELIVERED
    for word, advice in [("a", "at least 6"), ("a" * 8, "name one"), ("b" * 8, "control keys")]:
        assert advice in complaint(workspace, "control", "keys", "rm", word)
    assert "name a key" in complaint(workspace, "control", "keys", "rm")
    workspace.garth("control", "keys", "rm", "--", "a" * 16, "-aaaaaa")
    assert key_ids(workspace) == [receiver.key.id, "a" * 17]


def test_a_new_token_takes_effect_and_a_command_under_way_keeps_its_ack(workspace, receiver):
    install_agent(workspace)
    receiver.connect(workspace)
    unbox(workspace)
    message = receiver.enqueue(signed_start(receiver, workspace.checkout, text="hold"))
    wait_until(lambda: heard(workspace.checkout), "the agent to begin", 60)
    receiver.machine_token += "-new"
    receiver.script("paired", lambda request: answer(
        200, {**json.loads(receiver.serve(request).body), "token": receiver.machine_token}))

    workspace.garth("control", "pair", receiver.url)

    assert is_obeyed(receiver, receiver.key)
    (workspace.checkout / "go").touch()
    assert verdict(receiver.await_ack(message)) == DELIVERED


def test_a_machine_that_the_receiver_dropped_says_so_and_pairs_afresh(workspace, receiver):
    def doctors_line():
        lines = workspace.garth("doctor", check=False).stdout.splitlines()
        return next(line for line in lines if "control" in line and receiver.url in line)
    receiver.connect(workspace)
    assert "is connected" in doctors_line()
    first, receiver.key = receiver.key, Passkey()
    receiver.machine, receiver.machine_token = "m_" + "b" * 20, "another-machines-token"
    receiver.origin.drop_connections()
    assert "pair again" in wait_until(
        lambda: "pair" in (trouble := status(workspace)["receivers"][0]["trouble"] or "")
        and trouble, "the refusal", 60)
    assert "pair again" in doctors_line()

    receiver.connect(workspace)

    assert is_obeyed(receiver, receiver.key) and not is_obeyed(receiver, first)
    assert f"{receiver.url}: connected" in workspace.garth("control", "status").stdout
    workspace.garth("daemon", "stop")
    assert "not running" in doctors_line()
    assert "garth daemon start" in workspace.garth("control", "status").stdout


def test_hello_says_what_the_machine_takes_and_follows_each_change(workspace, receiver):
    install_agent(workspace)
    log_in(workspace)
    receiver.connect(workspace, "--machine", "desk")
    hello = dict(receiver.hellos[-1])
    assert (hello.pop("keys"), hello.pop("waiting")) == ([receiver.key.id], [])
    assert hello.items() <= receiver.pairings[0].items()
    version = hello.pop("version")
    assert version.startswith("0.10.0") and len(version) <= 40
    assert hello == {
        "name": "desk", "mode": "safe", "harnesses": ["claude-code"], "files": True,
        "prompt_files": True, "modes": ["sdk", "waiter", "turn", "resume", "fork"],
        "folders": [str(workspace.checkout)], "key_types": ["passkey", "device"],
        "accounts": [{"harness": "claude-code", "id": "account-1", "email": "me@example.test"}],
        "start": {"claude-code": {"permissions": ["read", "safe"], "permission": "safe",
                                  "any_model": True}}}

    workspace.garth("control", "mode", "auto")
    assert await_hello(receiver, mode="auto")["start"]["claude-code"]["permission"] == "auto"
    report(workspace, "SessionStart", session := new_session(), source="startup")
    waiter = workspace.start_garth("wait", "--session", session)
    await_hello(receiver, waiting=[session])
    waiter.kill()
    await_hello(receiver, waiting=[])
    receiver.script("hello", answer(503))
    workspace.garth("control", "folders", "rm", ".")
    await_hello(receiver, folders=[])


def test_pii_is_kept_out_of_pairing_and_hello_too(workspace, receiver, other):
    log_in(workspace)
    receiver.connect(workspace, "--pii", "--machine", "annas-desk")
    other.connect(workspace)
    await_hello(receiver, name=hashlib.sha256(b"annas-desk").hexdigest()[:8], folders=["~/project"])
    workspace.garth("sink", "rm", receiver.url)
    workspace.garth("control", "mode", "auto")
    await_hello(receiver, mode="auto")
    for personal in ("annas-desk", str(workspace.home), "me@example.test", "account-1"):
        assert not any(personal.encode() in request.body for request in receiver.origin.requests)
        assert any(personal.encode() in request.body for request in other.origin.requests)


def test_inherit_needs_every_receiver_to_know_it(workspace, receiver, other):
    def mode():
        return workspace.garth("control", "mode").stdout.strip()
    del other.discovery["control"]["inherit"]
    assert "know inherit mode" in complaint(workspace, "connect", other.url, "--mode", "inherit")
    receiver.connect(workspace, "--mode", "inherit")
    assert (mode(), receiver.hellos[-1]["mode"]) == ("inherit", "inherit")
    assert "know inherit mode" in complaint(workspace, "connect", other.url)
    assert other.requests("pair") == []

    other.connect(workspace, "--mode", "auto")
    assert other.url in complaint(workspace, "control", "mode", "inherit")
    assert other.url in complaint(workspace, "connect", receiver.url, "--mode", "inherit")
    other.discovery["control"]["inherit"] = True
    other.script("discovery", answer(503))
    assert other.url in complaint(workspace, "control", "mode", "inherit")
    assert mode() == "auto"

    workspace.garth("control", "mode", "inherit")
    await_hello(other, mode="inherit")


def test_folders_are_listed_by_their_real_paths(workspace):
    def listed():
        return {row["folder"]: row["boxed"] for row in workspace.garth_json("control", "folders")}
    second = workspace.new_checkout("second")
    workspace.sh(f"ln -s {second} planted")
    assert "a box could have made" in complaint(workspace, "control", "folders", "add", "planted")
    assert "not a folder" in complaint(workspace, "control", "folders", "add", ".", "missing")
    assert listed() == {}

    workspace.garth("control", "folders", "add", "~/project", link(workspace.home / "own", second))
    unbox(workspace, second)
    assert listed() == {str(workspace.checkout): True, str(second): False}
    assert f"{second} (unboxed)" in workspace.garth("control", "status").stdout

    workspace.garth("control", "folders", "rm", "~/own/")
    assert "not listed" in complaint(workspace, "control", "folders", "rm", second)
    assert listed() == {str(workspace.checkout): True}


def test_each_receiver_has_its_own_keys_and_off_ends_what_the_last_began(
        workspace, receiver, other):
    agent = install_agent(workspace)
    receiver.connect(workspace)
    other.connect(workspace)
    unbox(workspace)
    assert not is_obeyed(other, receiver.key)
    assert judge(other, signed_key(receiver, Passkey())) == refused("wrong_machine")
    assert "not paired" in complaint(workspace, "control", "off", "http://127.0.0.1:1")

    assert "garth sink rm" in workspace.garth("control", "off", other.url).stderr

    [request] = other.requests("off")
    assert request.headers["authorization"] == f"Bearer {other.machine_token}"
    assert key_ids(workspace) == [receiver.key.id]
    ignored = other.enqueue(signed_start(other, workspace.checkout))
    assert verdict(start(receiver, workspace.checkout)) == DELIVERED
    assert not other.acks_of(ignored) and len(heard(workspace.checkout)) == 1
    [held] = [line for line in living_processes().values() if str(agent) in line]

    receiver.script("off", answer(500))
    assert "could not be told" in workspace.garth("control", "off").stderr

    wait_until(lambda: not is_running(held), "the agent to end")
    assert status(workspace)["receivers"] == []
