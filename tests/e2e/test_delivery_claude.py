"""Commands start and steer the real Claude Code, in a box and on the host."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from delivering import (
    Pausing, pair, put_on_path, restart_daemon, send_start, start, turns, way)
from harness.claude import made_up_api_key, set_up_claude
from harness.programs import GARTH, claude_program
from harness.receiver import answer, new_session
from harness.scripted_model import HOST
from harness.waiting import wait_until
from surroundings import write

CLAUDE = "claude-code"
each_place = pytest.mark.parametrize("place", ["box", "host"])


@pytest.fixture
def claude(workspace, serve, model):
    """Sets it up in both places. Each has an API of its own, which shows where it ran."""
    pausing, key = Pausing(model), made_up_api_key()
    apis = {"box": serve(HOST, pausing, port=0), "host": serve("api.test", pausing, tls=False)}
    set_up_claude(workspace, apis["box"], key)
    put_on_path(workspace, "claude", claude_program())
    write(workspace.home / ".claude/settings.json", json.dumps({"env": {
        "ANTHROPIC_BASE_URL": f"http://{apis['host'].endpoint}", "ANTHROPIC_API_KEY": key,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}}))
    write(workspace.home / ".claude.json", json.dumps({
        "hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [key[-20:]]},
        "projects": {str(workspace.checkout): {"hasTrustDialogAccepted": True}}}))
    workspace.garth("hooks", "install", CLAUDE)
    yield SimpleNamespace(
        pausing=pausing, places=lambda: [name for name, api in apis.items() if api.requests])
    pausing.let_go()


def command_line(place, session, *more, option="--session-id"):
    program = [GARTH, "claude", "--"] if place == "box" else ["claude"]
    return [*program, option, session.partition(":")[2], *more]


def last_prompt(model):
    return next(body for body in (json.loads(each.body) for each in reversed(model.prompts))
                if body.get("tools"))


def transcript(workspace, session, word):
    """Once it has that word."""
    def read():
        files = workspace.home.glob(f"**/.claude/projects/*/{session.partition(':')[2]}.jsonl")
        return next((text for text in map(Path.read_text, files) if word in text), None)
    return wait_until(read, f"{word} in the transcript", 60)


@each_place
def test_it_is_started_given_a_file_and_resumed_where_it_began(
        workspace, receiver, model, claude, place):
    pair(workspace, receiver, "auto", boxed=place == "box")
    applied = {"permission": "edits", "model": "claude-scripted"}
    made = workspace.checkout / "hello.txt"

    session, message = send_start(workspace, receiver, CLAUDE, "--version", **applied)
    ack = receiver.await_ack(message)
    assert (way(ack), ack["reply"], ack["applied"]) == ("sdk", model.final_text, applied)
    assert receiver.await_ack(message, "taken")["applied"] == applied
    made.unlink()

    model.command = f"cat .sessionpipe/files/{session.partition(':')[2]}/{'n' * 22}/note.txt"
    ack = receiver.command("prompt", session, text="/clear", nonce="n" * 22,
                           files=[receiver.upload("note.txt", b"Mind the walrus.")])
    assert way(ack) == "sdk" and "Mind the walrus." in model.heard()

    # New starts would now go to the other place, and at a narrower level.
    workspace.garth("control", "folders", "add", *["--unboxed"] * (place == "box"), ".")
    workspace.garth("control", "mode", "safe")
    restart_daemon(workspace, receiver)
    model.command = "echo hello > hello.txt"
    ack = receiver.command("prompt", session, text="third")

    assert way(ack) == "resume" and "session" not in ack
    assert "Refused on this machine: Bash (echo hello > hello.txt)" in ack["reply"]
    assert not made.exists()
    assert claude.places() == [place]
    prompt = last_prompt(model)
    assert prompt["model"] == "claude-scripted"
    assert all(word in str(prompt["messages"]) for word in ("--version", "/clear", "third"))
    assert [(user.split()[0], said) for user, said in turns(receiver, session, 3)] == [
        (word, model.final_text) for word in ("--version", "/clear", "third")]
    assert len(receiver.events_of("turn.started")) == len(receiver.events_of("turn.ended")) == 3
    assert [event["data"]["source"] for event in receiver.events_of("session.started")] == [
        "startup", "resume"]


def test_read_and_auto_are_its_modes(workspace, receiver, claude):
    pair(workspace, receiver, "auto")
    for fields, mode in [({"permission": "read"}, "plan"), ({}, "auto")]:
        session, message = send_start(workspace, receiver, CLAUDE, "ponder", **fields)
        assert receiver.await_ack(message, "taken")["applied"] == {"permission": "auto", **fields}
        assert f'"permissionMode":"{mode}"' in transcript(workspace, session, "permissionMode")


def test_a_model_that_the_api_rejects_fails_the_start(workspace, receiver, serve, model):
    def script(request):
        error = {"type": "error", "error": {"type": "not_found_error", "message": "model: absent"}}
        return answer(404, error) if b'"model":"absent"' in request.body else model(request)
    set_up_claude(workspace, serve(HOST, script, port=0), made_up_api_key())
    pair(workspace, receiver)

    session, ack = start(workspace, receiver, CLAUDE, model="absent")

    assert (ack["outcome"], ack["code"]) == ("failed", "model")
    receiver.await_event("turn.ended", session, reason="error")
    assert way(start(workspace, receiver, CLAUDE, model="present")[1]) == "sdk"


def test_a_cancel_right_behind_a_start_stops_it(workspace, receiver, claude):
    pair(workspace, receiver)
    session, message = send_start(workspace, receiver, CLAUDE, "ponder")

    assert way(receiver.command("cancel", session)) == "sdk"

    assert receiver.await_ack(message)["reply"] == "The turn was cancelled."


@each_place
def test_a_started_session_asks_for_what_its_level_lacks(workspace, receiver, model, claude, place):
    pair(workspace, receiver, "auto", boxed=place == "box")
    model.command = "git init made"
    session, message = send_start(workspace, receiver, CLAUDE, permission="edits")
    asked = {"for": receiver.await_event("attention.needed", session)["data"]["attention_id"]}

    assert way(receiver.command("permission.answer", session, decision="allow", **asked)) == "turn"

    assert receiver.await_ack(message)["reply"] == model.final_text
    assert (workspace.checkout / "made").exists()


def test_a_turn_is_cancelled_and_its_process_takes_the_next(workspace, receiver, model, claude):
    pair(workspace, receiver, "inherit")
    session, message = send_start(workspace, receiver, CLAUDE, "ponder")
    claude.pausing.await_pause()

    assert way(receiver.command("cancel", session)) == "sdk"

    ack = receiver.await_ack(message)
    assert (ack["reply"], ack["applied"]) == ("The turn was cancelled.", {"permission": "inherit"})
    receiver.await_event("turn.ended", session, reason="interrupt")
    claude.pausing.let_go()
    ack = receiver.command("prompt", session, text="go on")
    assert (way(ack), ack["reply"]) == ("sdk", model.final_text)
    assert (workspace.checkout / "hello.txt").exists()


@each_place
def test_a_permission_prompt_takes_the_first_answer(
        workspace, receiver, model, claude, terminal, place):
    pair(workspace, receiver)
    session = new_session()
    screen = terminal(*command_line(place, session, "--permission-mode", "manual"))
    screen.wait_for("❯", 60)

    def prompt_for(name):
        model.command, model.final_text = f"touch {name}", f"Done with {name}."
        screen.type(f"make {name}")
        screen.wait_for(f"make {name}")
        screen.press("Enter")
        asked = receiver.wait(lambda: [
            event["data"] for event in receiver.events_of("attention.needed", session)
            if name in event["data"].get("message", "")], "the prompt")
        return {"for": asked[0]["attention_id"]}

    for decision in ("allow", "deny"):
        asked = prompt_for(decision)
        ack = receiver.command("permission.answer", session, decision=decision, note="Not now",
                               **asked)
        assert way(ack) == "turn"
        receiver.await_event("attention.cleared", session, attention_id=asked["for"],
                             how="answered")
        screen.wait_for(model.final_text)
        assert (workspace.checkout / decision).exists() == (decision == "allow")
    assert "Not now" in model.heard()

    asked = prompt_for("typed")
    screen.wait_for("Do you want to proceed?")
    wait_until(lambda: screen.press("Enter") or (workspace.checkout / "typed").exists(), "the file")
    receiver.await_event("attention.cleared", session, attention_id=asked["for"])
    ack = receiver.command("permission.answer", session, decision="deny", **asked)
    assert ack["outcome"] == "expired"
    assert claude.places() == [place]


@each_place
def test_messages_for_a_session_in_a_turn_come_in_order_as_it_stops(
        workspace, receiver, model, claude, place):
    pair(workspace, receiver)
    session, model.command = new_session(), "true"
    process = workspace.start(*command_line(place, session, "-p", "ponder"))
    process.stdin.close()
    claude.pausing.await_pause()
    receiver.await_event("turn.started", session)
    messages = [receiver.send("prompt", session, text=text) for text in ("/exit", "second")]
    receiver.await_ack(messages[1], "taken")
    assert receiver.command("cancel", session)["outcome"] == "unsupported"

    claude.pausing.let_go()

    acks = [receiver.await_ack(message) for message in messages]
    assert [(way(ack), ack["reply"]) for ack in acks] == [("turn", model.final_text)] * 2
    assert process.wait(60) == 0
    assert [user for user, _ in turns(receiver, session, 3)] == ["ponder", "/exit", "second"]
    history = str(last_prompt(model)["messages"])
    assert history.index("\\n/exit") < history.index("\\nsecond")
    assert way(receiver.command("prompt", session, text="after")) == "resume"
    assert claude.places() == [place]


def test_no_message_is_lost_to_its_limit_on_stop_hooks(workspace, receiver, model, claude):
    pair(workspace, receiver)
    model.command = "true"
    session, words = new_session(), [f"word-{number}." for number in range(10)]
    workspace.start(*command_line("host", session, "--tools=", "-p", "ponder")).stdin.close()
    claude.pausing.await_pause()
    receiver.await_event("turn.started", session)
    messages = [receiver.send("prompt", session, text=word) for word in words]
    receiver.await_ack(messages[-1], "taken")

    claude.pausing.let_go()

    acks = [receiver.await_ack(message) for message in messages]
    assert [way(ack) for ack in acks].count("turn") == 5
    assert [ack["reply"] for ack in acks] == [model.final_text] * 10
    assert sorted(words, key=model.heard().index) == words


@pytest.mark.parametrize("place, is_hooked", [("box", True), ("host", True), ("host", False)])
def test_a_session_that_the_person_opens_is_left_to_them_and_forked(
        workspace, receiver, model, claude, terminal, place, is_hooked):
    pair(workspace, receiver, boxed=place == "box")
    if not is_hooked:
        workspace.garth("hooks", "uninstall")
    model.command = "true"
    session, message = send_start(workspace, receiver, CLAUDE, "ponder")
    claude.pausing.await_pause()
    transcript(workspace, session, "ponder")
    terminal(*command_line(place, session, option="--resume")).wait_for("ponder", 60)
    if is_hooked:
        receiver.await_event("session.started", session, source="resume")
    claude.pausing.let_go()
    assert way(receiver.await_ack(message)) == "sdk"

    first, second = [receiver.send("prompt", session, text=text) for text in ("walrus", "otter")]

    first, second = receiver.await_ack(first), receiver.await_ack(second)
    fork = first["session"]
    assert (way(first), way(second), second["session"]) == ("fork", "sdk", fork)
    assert receiver.command("prompt", session, text="seal")["session"] == fork != session
    assert [user for user, _ in turns(receiver, fork, 3)] == ["walrus", "otter", "seal"]
    assert "ponder" in str(last_prompt(model)["messages"])
    assert "walrus" not in transcript(workspace, session, "ponder")
    assert claude.places() == [place]


@each_place
def test_a_waiter_wakes_an_idle_session(workspace, receiver, model, claude, terminal, place):
    pair(workspace, receiver)
    put_on_path(workspace, "garth", GARTH)
    session = new_session()
    model.command, model.in_background = "garth wait", True
    screen = terminal(*command_line(place, session, "--permission-mode", "manual",
                                    "--allowedTools=Bash", "listen"))
    screen.wait_for(model.final_text, 60)
    receiver.await_event("turn.ended", session)
    model.command, model.in_background, model.final_text = "true", False, "Woken."
    receiver.wait(lambda: receiver.hellos[-1]["waiting"] == [session], "a hello with the waiter")

    ack = receiver.command("prompt", session, text="-n walrus")

    assert (way(ack), ack["reply"]) == ("waiter", "Woken.")
    [output] = set(re.findall(r"<output-file>(.*?)</output-file>", model.heard()))
    printed = (workspace.run if place == "box" else workspace.host)("cat", output).stdout
    assert "\n-n walrus\n" in printed and f"garth wait --session {session}" in printed
    assert turns(receiver, session, 2)[1] == ("-n walrus", "Woken.")


def test_a_waiter_whose_agent_was_killed_takes_no_message(workspace, receiver, claude):
    pair(workspace, receiver)
    session = new_session()
    process = workspace.start(*command_line("host", session, "-p", "ponder"))
    process.stdin.close()
    claude.pausing.await_pause()
    transcript(workspace, session, "ponder")
    waiter = workspace.start_garth("wait", "--session", session)
    receiver.wait(lambda: receiver.hellos[-1]["waiting"] == [session], "a hello with the waiter")
    process.kill()
    process.wait()
    claude.pausing.let_go()

    assert way(receiver.command("prompt", session, text="walrus")) == "resume"

    assert [user for user, _ in turns(receiver, session, 2)] == ["ponder", "walrus"]
    assert [event["data"]["reason"] for event in receiver.events_of("turn.ended")] == [
        "interrupt", "stop"]
    assert waiter.wait(60) != 0 and "has ended" in waiter.stderr.read()
