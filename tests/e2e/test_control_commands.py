"""Which signed commands a paired machine obeys, and that it obeys each only once."""

import random
import sqlite3
import threading
import time
from contextlib import closing, suppress

import pytest

from commanding import (
    DELIVERED, heard, install_agent, is_obeyed, judge, kill_daemon, refused, report, signed_key,
    signed_start, start, unbox, verdict)
from harness.claude import made_up_api_key, set_up_claude
from harness.receiver import HOUR_MS, answer, new_session, now_ms
from harness.signing import DeviceKey, Passkey
from harness.waiting import wait_until
from hosting import program
from sinking import daemon_pid
from surroundings import link, write
from telling import Session, state_of


@pytest.fixture(autouse=True)
def agent(workspace, receiver):
    """The machine is paired, and starts sessions in its checkout on the host."""
    made = install_agent(workspace)
    unbox(workspace)
    workspace.garth("control", "limits", "--hourly", "1000")
    receiver.connect(workspace)
    return made


def hold(workspace, receiver, session=None):
    """Starts a session whose turn lasts until `release`."""
    count = len(heard(workspace.checkout))
    message = receiver.enqueue(signed_start(receiver, workspace.checkout, session, text="hold"))
    wait_until(lambda: len(heard(workspace.checkout)) > count, "the agent to begin", 60)
    return message


def release(workspace):
    (workspace.checkout / "go").touch()


def test_of_many_faults_the_first_in_the_reference_order_is_named(workspace, receiver):
    spent = "n" * 22
    assert judge(receiver, signed_key(receiver, receiver.key, nonce=spent)) == DELIVERED
    workspace.garth("control", "limits", "--at-once", "0")
    sound = {"kind": "start", "session": new_session(), "text": "begin",
             "cwd": str(workspace.checkout), "confirm": True}
    faults = [("not_a_command", {"v": 2}), ("unknown_kind", {"kind": "pool"}),
              ("bad_session", {"session": "claude-code:x"}), ("bad_nonce", {"nonce": "short"}),
              ("bad_fields", {"extra": 1}), ("wrong_machine", {"machine": "m_" + "z" * 20}),
              ("untrusted_key", {"by": Passkey()}), ("future", {"iat": now_ms() + HOUR_MS}),
              ("too_old", {"iat": now_ms() - 25 * HOUR_MS}), ("replay", {"nonce": spent}),
              ("folder", {"cwd": str(workspace.home)}), ("permission", {"permission": "auto"}),
              ("start_limit", {})]
    for first, (code, _) in enumerate(faults):
        fields = dict(sound)
        for _, fault in reversed(faults[first:]):
            fields |= fault
        assert judge(receiver, receiver.sign(**fields)) == refused(code)
    assert heard(workspace.checkout) == []

    workspace.garth("control", "limits", "--at-once", "1")
    assert judge(receiver, receiver.sign(**sound)) == DELIVERED


def test_a_receiver_can_alter_nothing(receiver):
    signed = signed_key(receiver, Passkey())
    confirmed = signed_key(receiver, Passkey(), confirm=True)
    text, now = signed["cmd"], now_ms()
    for code, message in [
            ("malformed", {"cmd": 7}), ("unsigned", {"cmd": text, "csig": None, "grant": None}),
            ("bad_csig", {**signed, "cmd": text + " "}),
            ("bad_assertion", {**confirmed, "cmd": text}),
            ("bad_grant", receiver.key.grant(text, now, now + 48 * HOUR_MS)),
            ("outside_grant", receiver.key.grant(text, now - 2 * HOUR_MS, now - HOUR_MS))]:
        assert judge(receiver, message) == refused(code)
    assert judge(receiver, signed, lifetime_ms=-1) == ("expired", None)
    receiver.script("poll", answer(200, {"messages": [None, 7, {"id": []}, {"id": "../x"}]}),
                    answer(200, []))
    assert judge(receiver, signed) == judge(receiver, confirmed) == DELIVERED


def test_a_command_needs_a_known_session_in_an_allowed_folder(workspace, receiver):
    def outcomes(session):
        return [verdict(receiver.command(kind, session, **fields)) for kind, fields in [
            ("prompt", {"text": "go on"}), ("cancel", {}),
            ("permission.answer", {"for": "perm-1", "decision": "allow"}),
            ("permission.answer", {"for": "perm-1", "decision": "deny"})]]
    session, elsewhere = new_session(), new_session()
    assert outcomes(session) == [refused("no_session")] * 4
    report(workspace, "SessionStart", elsewhere, source="startup", cwd=str(workspace.home))
    assert outcomes(elsewhere) == [refused("folder")] * 4

    assert verdict(start(receiver, workspace.checkout, session)) == DELIVERED
    assert outcomes(session) == [DELIVERED, DELIVERED, refused("no_attention"), ("expired", None)]
    assert verdict(start(receiver, workspace.checkout, session)) == refused("bad_session")
    assert start(receiver, workspace.checkout, "goose:1")["outcome"] == "unsupported"
    program(workspace, "goose")
    for code, option in [("permission", "safe"), ("model", "m1")]:
        assert verdict(start(receiver, "~/project", "goose:1", **{code: option})) == refused(code)

    workspace.garth("forget", session)
    assert outcomes(session) == [refused("no_session")] * 4


def test_a_start_is_judged_by_where_its_folder_really_is(workspace, receiver):
    inner, outside = workspace.checkout / "inner", workspace.new_checkout("project-two")
    inner.mkdir()
    link(workspace.checkout / "out", outside)
    link(workspace.home / "in", inner)
    workspace.sh("ln -s inner planted")
    for folder in ("~", "~/project-two", "~/project/../project-two", "~/project/out",
                   "~/project/planted", "~/project/missing", "~/project/README.md", "~\\project",
                   "C:\\project", "/"):
        assert verdict(start(receiver, folder)) == refused("folder"), folder
    for folder in (inner, "~/project/inner/", "~/in"):
        assert start(receiver, folder)["reply"] == f"host dontAsk {inner}"
    assert heard(outside) == []


@pytest.mark.parametrize("mode, usual, flags", [
    ("safe", "safe", {None: "dontAsk", "read": "plan", "safe": "dontAsk"}),
    ("inherit", "inherit", {None: "none", "read": "plan", "safe": "dontAsk"}),
    ("auto", "auto", {None: "auto", "read": "plan", "safe": "dontAsk", "edits": "acceptEdits",
                      "auto": "auto"})])
def test_the_mode_is_the_ceiling_for_a_start(workspace, receiver, mode, usual, flags):
    workspace.garth("control", "mode", mode)
    for level in (None, "read", "safe", "edits", "auto"):
        ack = start(receiver, workspace.checkout, model="m1",
                    **({"permission": level} if level else {}))
        if level not in flags:
            assert verdict(ack) == refused("permission")
            assert not receiver.acks_of(ack["id"], "taken")
            continue
        assert ack["reply"].split()[1] == flags[level]
        for each in (ack, *receiver.acks_of(ack["id"], "taken")[:1]):
            assert each["applied"] == {"permission": level or usual, "model": "m1"}
    assert verdict(start(receiver, "~/project", permission="inherit")) == refused("bad_fields")


def test_starts_are_limited_at_once_and_by_the_hour_across_restarts(workspace, receiver):
    said = workspace.garth("control", "limits", "--hourly", "3").stdout
    assert "2 sessions at once, and 3 in an hour" in said
    held = [hold(workspace, receiver) for _ in range(2)]
    assert verdict(start(receiver, workspace.checkout)) == refused("start_limit")
    release(workspace)
    assert [verdict(receiver.await_ack(message)) for message in held] == [DELIVERED] * 2
    assert verdict(start(receiver, workspace.checkout)) == DELIVERED
    kill_daemon(workspace)
    assert verdict(start(receiver, workspace.checkout)) == refused("start_limit")
    workspace.garth("control", "limits", "--hourly", "4")
    assert verdict(start(receiver, workspace.checkout)) == DELIVERED


def test_a_day_key_starts_a_session_only_in_a_box(workspace, receiver, agent, model_api):
    set_up_claude(workspace, model_api, made_up_api_key(), program=agent)
    assert verdict(start(receiver, "~/project", confirm=False)) == refused("permission")
    for key, outcome in [(Passkey(), refused("permission")), (receiver.key, DELIVERED)]:
        granted = signed_start(receiver, "~/project", confirm=False)
        assert judge(receiver, {**granted, **key.confirm(granted["cmd"])}) == outcome

    # The innermost folder decides.
    workspace.garth("control", "folders", "add", "--unboxed", "~")
    workspace.garth("control", "folders", "add", "~/project")
    assert start(receiver, "~/project", confirm=False)["reply"].startswith("box ")
    assert start(receiver, "~")["reply"].startswith("host ")
    workspace.garth("control", "folders", "add", "~")
    assert "no box may have it" in start(receiver, "~")["detail"]


def test_a_key_that_a_day_key_added_cannot_confirm(workspace, receiver):
    def confirms(key):
        return verdict(start(receiver, workspace.checkout, by=key)) == DELIVERED
    added, next_added, vouched = DeviceKey(), Passkey(), Passkey()
    assert not is_obeyed(receiver, added)
    assert judge(receiver, signed_key(receiver, added, name="phone\x1b[2J")) == DELIVERED
    receiver.wait(lambda: added.id in receiver.hellos[-1]["keys"], "a hello with the key")
    for key in (added, next_added):
        assert judge(receiver, signed_key(receiver, key, by=added, confirm=True)) == DELIVERED
        assert is_obeyed(receiver, key) and not confirms(key)
    listed = workspace.garth("control", "keys").stdout
    assert "phone" in listed and "\x1b" not in listed

    impostor = Passkey()
    impostor.id = receiver.key.id
    assert judge(receiver, signed_key(receiver, impostor))[0] == "failed"
    for key in (added, vouched):
        assert judge(receiver, signed_key(receiver, key, confirm=True)) == DELIVERED
        assert confirms(key)
    assert [row["confirms"] for row in workspace.garth_json("control", "keys")] == [
        True, True, False, True]


def test_a_waiting_message_is_dropped_with_its_key(workspace, receiver):
    phone, session = Passkey(), new_session()
    assert judge(receiver, signed_key(receiver, phone)) == DELIVERED
    hold(workspace, receiver, session)
    dropped = receiver.send("prompt", session, text="from the phone", by=phone)
    kept = receiver.send("prompt", session, text="from the desk")
    receiver.await_ack(kept, "taken")

    workspace.garth("control", "keys", "rm", "--", phone.id)
    release(workspace)

    assert verdict(receiver.await_ack(dropped)) == refused("untrusted_key")
    assert verdict(receiver.await_ack(kept)) == DELIVERED
    assert not any("phone" in text for text in heard(workspace.checkout))


def test_a_command_runs_once_whatever_comes_again(workspace, receiver):
    session = new_session()
    start(receiver, workspace.checkout, session)
    signed = receiver.sign("prompt", session, text="once")
    first = "0" * 26
    twin = receiver.enqueue({**signed, "id": first}, signed)
    assert verdict(receiver.await_ack(twin)) == refused("replay")
    receiver.await_ack(first)
    for repeats, interrupt in enumerate([
            lambda: None, lambda: kill_daemon(workspace),
            lambda: (workspace.garth("control", "off"), receiver.connect(workspace))], 1):
        interrupt()
        assert judge(receiver, signed) == refused("replay")
        receiver.enqueue({**signed, "id": first})
        receiver.wait(lambda: len(receiver.acks_of(first)) > repeats, "the ack again")
    assert {verdict(ack) for ack in receiver.acks_of(first)} == {DELIVERED}
    assert sum("once" in text for text in heard(workspace.checkout)) == 1


def test_nothing_runs_unless_its_nonce_is_stored(workspace, receiver):
    signed = signed_start(receiver, workspace.checkout)
    [store] = (state_of(workspace) / "sessions").glob("*.db")
    with closing(sqlite3.connect(store, timeout=60)) as database:
        database.execute("CREATE TRIGGER is_full BEFORE INSERT ON commands "
                         "BEGIN SELECT RAISE(ABORT, 'the disk is full'); END")
        assert judge(receiver, signed) == refused("nonce_store")
        database.execute("DROP TRIGGER is_full")
    assert judge(receiver, signed) == DELIVERED
    assert len(heard(workspace.checkout)) == 1


def test_a_command_under_way_when_the_daemon_dies_has_failed(workspace, receiver):
    message = hold(workspace, receiver)
    kill_daemon(workspace)
    assert "may or may not" in receiver.await_ack(message)["detail"]
    release(workspace)
    assert verdict(start(receiver, workspace.checkout)) == DELIVERED
    assert len(heard(workspace.checkout)) == 2


@pytest.mark.parametrize("seed", [1, 2])
def test_kills_and_a_failing_receiver_repeat_nothing_and_lose_no_ack(workspace, receiver, seed):
    chance, receivers_chance = random.Random(seed), random.Random(seed + 100)
    calm = threading.Event()

    def meddle(request):
        fate = receivers_chance.random()
        if calm.is_set() or receiver.route(request) not in ("poll", "ack") or fate > 0.2:
            return receiver.serve(request)
        if fate > 0.1:
            receiver.serve(request)  # Its answer is lost.
        return receivers_chance.choice([receiver.stall, lambda _: None, lambda _: answer(500),
                                        lambda _: answer(429)])(request)
    workspace.garth("control", "limits", "--at-once", "100")
    sessions = [new_session() for _ in range(3)]
    for session in sessions:
        start(receiver, workspace.checkout, session)
    receiver.meddle = meddle
    sent = {}
    for _ in range(15):
        requests = len(receiver.origin.requests)
        for _ in range(3):
            text = f"<{len(sent)}>"
            signed = (signed_start(receiver, workspace.checkout, text=text) if chance.random() < 0.3
                      else receiver.sign("prompt", chance.choice(sessions), text=text))
            sent[receiver.enqueue(signed)] = text, signed
        # The moment of the kill is all that these two choose.
        more = chance.randrange(12)
        with suppress(TimeoutError):
            receiver.wait(lambda: len(receiver.origin.requests) > requests + more, "requests", 0.3)
        time.sleep(chance.random() * 0.02)
        kill_daemon(workspace)
    calm.set()
    kill_daemon(workspace)

    outcomes = {message: receiver.await_ack(message)["outcome"] for message in sent}
    replays = [receiver.enqueue(signed) for _, signed in sent.values()]
    assert {verdict(receiver.await_ack(message)) for message in replays} == {refused("replay")}
    assert verdict(start(receiver, workspace.checkout)) == DELIVERED
    texts = "".join(heard(workspace.checkout))
    for message, (text, _) in sent.items():
        assert {ack["outcome"] for ack in receiver.acks_of(message)} == {outcomes[message]}
        assert (outcomes[message], texts.count(text)) in [
            ("delivered", 1), ("failed", 0), ("failed", 1)]


def test_a_host_session_does_not_follow_a_link_that_a_box_put_in_its_place(workspace, receiver):
    session, other = new_session(), workspace.new_checkout("other")
    unbox(workspace, other)
    write(workspace.checkout / "part/file")
    report(workspace, "SessionEnd", session, cwd=str(workspace.checkout / "part"))
    assert verdict(receiver.command("prompt", session, text="here")) == DELIVERED
    workspace.sh(f"mv part moved; ln -s {other} part")

    ack = receiver.command("prompt", session, text="there")

    assert verdict(ack) == refused("folder") and "link" in ack["detail"]


def test_a_start_that_is_slow_to_begin_holds_up_no_other_session(workspace, receiver):
    program(workspace, "claude", '[ "$1" = --help ] || { touch begun; cat > /dev/null; }')
    receiver.enqueue(signed_start(receiver, workspace.checkout))
    wait_until((workspace.checkout / "begun").exists, "the agent", 60)

    assert Session(workspace).tell("SessionStart").events()


def test_a_receivers_tools_are_those_that_it_named_at_pairing(workspace, receiver, agent):
    agent.write_text(agent.read_text().replace("mode=none", 'printf "%s\\n" "$@" > arguments'))
    session = new_session()

    def allowed(ack):
        assert verdict(ack) == DELIVERED
        words = (workspace.checkout / "arguments").read_text().split()
        return [word for word in words if "allowedTools" in word]
    receiver.discovery["control"]["session_tools"] = ["mcp__a", "Bash", "mcp__b,Bash", "mcp__c__d"]
    assert allowed(start(receiver, workspace.checkout)) == []

    # A daemon of the person's own is not restarted by a pairing, so it keeps its processes.
    daemon = workspace.start_garth("daemon")
    wait_until(lambda: daemon_pid(workspace) == daemon.pid, "it to take over", 60)
    assert "unasked: mcp__a, mcp__c__d\n" in receiver.connect(workspace).stderr
    assert allowed(start(receiver, workspace.checkout, session)) == [
        "--allowedTools=mcp__a,mcp__c__d"]

    receiver.discovery["control"]["session_tools"] = []
    receiver.connect(workspace)
    assert allowed(receiver.command("prompt", session, text="again")) == []


def test_only_a_host_agent_gets_the_variables_of_the_shell_that_started_the_daemon(
        workspace, receiver, agent, model_api):
    agent.write_text(agent.read_text().replace("$place $mode", "$place ${MY_KEY-none}"))
    set_up_claude(workspace, model_api, made_up_api_key(), program=agent)

    def seen():
        return start(receiver, workspace.checkout)["reply"].split()[:2]
    assert "agents running" not in receiver.connect(workspace, env={"MY_KEY": "first-key"}).stderr
    assert seen() == ["host", "first-key"]
    assert "agents running" in receiver.connect(workspace, env={"MY_KEY": "unused"}).stderr
    workspace.garth("daemon", "start", env={"MY_KEY": "second-key"})
    assert seen() == ["host", "second-key"]
    assert b"second-key" not in (state_of(workspace) / "sessions/environment").read_bytes()

    workspace.garth("control", "folders", "add", workspace.checkout)
    assert seen() == ["box", "none"]


def test_one_box_cannot_take_every_waiters_place(workspace, receiver):
    session = Session(workspace, box=workspace.checkout).tell("SessionStart")
    name = f"claude-code:{session.id}"
    box = workspace.start_garth("run", "--", "bash", "-c", f"""
        for n in $(seq 33); do garth wait --session {name} 2>&1 & done; wait -n; echo one; wait""")

    assert "32 waiters run in this box" in box.stdout.readline()
    assert receiver.command("prompt", name, text="wake")["mode"] == "waiter"
