"""Messages and files reach scripted agents, however those behave."""

import json
import os
import signal
import stat
from pathlib import Path

import pytest

from delivering import pair, put_on_path, restart_daemon, send_start, start, turns, way
from harness.programs import GARTH
from harness.waiting import wait_until
from surroundings import link, living_processes, write

SCRIPT = Path(__file__).with_name("scripted_agent.py").read_text()


@pytest.fixture(autouse=True)
def agents(workspace, receiver):
    program = write(workspace.home / "tools/agent", SCRIPT, 0o755)
    for name in ("goose", "agy"):
        put_on_path(workspace, name, program)
    pair(workspace, receiver, boxed=False)


def heard(workspace, method=None):
    lines = (workspace.checkout / "heard.jsonl").read_text().splitlines()
    return [entry for entry in map(json.loads, lines) if method in (None, entry.get("method"))]


def texts(workspace):
    """The messages, without the line that says where each is from."""
    return [entry["params"]["prompt"][0]["text"].split("\n\n", 1)[1]
            for entry in heard(workspace, "session/prompt")]


def test_one_process_takes_a_polls_messages_in_order_behind_their_start(workspace, receiver):
    session = "goose:first"
    words = ["--version", "/clear", *map(str, range(10))]

    last = receiver.enqueue(
        receiver.sign("start", session, text="-h", cwd="~/project", confirm=True),
        *(receiver.sign("prompt", session, text=word) for word in words))

    assert way(receiver.await_ack(last)) == "api"
    assert texts(workspace) == ["-h", *words]
    assert turns(receiver, session, 13) == [(word, f"Heard {word}") for word in ["-h", *words]]
    assert len({entry["pid"] for entry in heard(workspace)}) == 1
    hello, opening, prompt = (entry["params"] for entry in heard(workspace)[:3])
    assert hello["clientCapabilities"] == {
        "fs": {"readTextFile": False, "writeTextFile": False}, "terminal": False}
    assert opening == {"cwd": str(workspace.checkout), "mcpServers": []}
    assert prompt["sessionId"] == "its-own"
    assert prompt["prompt"][0]["text"].startswith(f"Message via {receiver.origin.endpoint}")


def test_three_turns_run_at_once_and_idle_processes_make_room(workspace, receiver):
    workspace.garth("control", "limits", "--at-once", "9")
    holding = [send_start(workspace, receiver, "goose", f"hold go-{n}")[1] for n in range(3)]
    for message in holding:
        assert receiver.await_ack(message, "progress")["reply"] == "Holding on"
    _, fourth = send_start(workspace, receiver, "goose")
    receiver.await_ack(fourth, "taken")
    assert len(heard(workspace, "initialize")) == 3 and not receiver.acks_of(fourth)

    write(workspace.checkout / "go-0")

    assert receiver.await_ack(fourth)["reply"] == "Heard hello"
    assert way(start(workspace, receiver, "goose")[1]) == "api"
    pids = {entry["pid"] for entry in heard(workspace)}
    wait_until(lambda: len(pids & living_processes().keys()) == 4, "one of five to end")
    workspace.garth("control", "off")
    wait_until(lambda: not pids & living_processes().keys(), "all to end")


def test_a_session_is_loaded_again_only_by_an_agent_that_can(workspace, receiver):
    session, _ = start(workspace, receiver, "goose")
    restart_daemon(workspace, receiver)
    unable = write(workspace.checkout / "no-load")
    assert receiver.command("prompt", session, text="lost")["outcome"] == "unsupported"
    unable.unlink()

    ack = receiver.command("prompt", session, text="again")

    assert (way(ack), ack["reply"]) == ("resume", "Heard again")
    assert heard(workspace, "session/load")[0]["params"]["sessionId"] == "its-own"
    assert texts(workspace) == ["hello", "again"]


def test_a_turn_ends_with_its_daemon_and_is_not_taken_again(workspace, receiver):
    session, message = send_start(workspace, receiver, "goose", "hold on")
    receiver.await_ack(message, "progress")

    os.kill(workspace.garth_json("daemon", "status")[0]["pid"], signal.SIGKILL)

    assert receiver.await_ack(message)["outcome"] == "failed"
    receiver.await_event("turn.ended", session, reason="interrupt")
    wait_until(lambda: heard(workspace)[0]["pid"] not in living_processes(), "the agent to end")
    assert way(receiver.command("prompt", session, text="again")) == "resume"
    assert texts(workspace) == ["hold on", "again"]


def test_a_waiter_hears_only_its_own_sides_sessions_and_outlasts_a_restart(workspace, receiver):
    on_host, _ = start(workspace, receiver, "antigravity")
    workspace.garth("control", "folders", "add", workspace.checkout)
    boxed, _ = start(workspace, receiver, "antigravity")

    for garth, own, other in [([GARTH], on_host, boxed),
                              ([GARTH, "run", "--", "garth"], boxed, on_host)]:
        refused = workspace.host(*garth, "wait", "--session", other, check=False)
        assert refused.returncode != 0 and "no such session" in refused.stderr
        waiter = workspace.start(*garth, "wait", "--session", own)
        restart_daemon(workspace, receiver)
        receiver.wait(lambda own=own: receiver.hellos[-1]["waiting"] == [own], "its waiter")

        first, second = (receiver.send("prompt", own, text=text) for text in ("a\x1b[2Jb", "next"))

        assert [way(receiver.await_ack(each)) for each in (first, second)] == ["waiter", "resume"]
        printed = waiter.stdout.read()
        assert waiter.wait() == 0 and "[2Jb\n" in printed and "\x1b" not in printed


def test_the_mode_of_the_moment_answers_permission_requests(workspace, receiver):
    def chosen(kinds):
        return receiver.command("prompt", session, text=f"ask {kinds}")["reply"]
    workspace.garth("control", "mode", "auto")
    session, _ = start(workspace, receiver, "goose")
    assert chosen("reject_once allow_always allow_once") == "allow_once"
    assert chosen("reject_once allow_always") == "allow_always"

    for mode in ("safe", "inherit"):
        workspace.garth("control", "mode", mode)
        refused = "\n\nRefused on this machine: Polish"
        assert chosen("allow_once reject_always reject_once") == "reject_once" + refused
        assert chosen("allow_once") == "cancelled" + refused


def test_unknown_requests_garbage_and_odd_endings_leave_the_session_usable(workspace, receiver):
    session, ack = start(workspace, receiver, "goose", "reach fs/read_text_file terminal/create")
    assert ack["reply"] == "[-32601, -32601]"
    assert receiver.command("prompt", session, text="garble")["reply"] == "Still here"
    assert way(receiver.command("prompt", session, text="stop max_tokens")) == "api"
    assert "declined" in receiver.command("prompt", session, text="stop refusal")["reply"]
    ack = receiver.command("prompt", session, text="stop boredom")
    assert (ack["outcome"], ack["detail"]) == ("failed", "goose stopped with: boredom")

    ack = receiver.command("prompt", session, text="die")

    assert (ack["outcome"], ack["reply"]) == ("failed", "Half of it")
    assert ack["detail"] == "the agent ended with status 1: out of luck"
    receiver.await_event("turn.ended", session, reason="error", count=2)
    assert receiver.command("prompt", session, text="again")["reply"] == "Heard again"


@pytest.mark.parametrize("fault, detail", [("no-login", "Authentication required"),
                                           ("no-id", "no id")])
def test_a_session_that_never_opened_takes_no_message(workspace, receiver, fault, detail):
    file = write(workspace.checkout / fault)
    session, ack = start(workspace, receiver, "goose")
    assert ack["outcome"] == "failed" and detail in ack["detail"]
    file.unlink()

    assert "start another" in receiver.command("prompt", session, text="again")["detail"]
    assert way(start(workspace, receiver, "goose")[1]) == "api"


def test_any_agent_runs_in_a_box_that_sees_its_program(workspace, receiver):
    private = write(workspace.home / "private")
    assert start(workspace, receiver, "goose", f"find {private}")[1]["reply"] == "True"
    workspace.garth("control", "folders", "add", workspace.checkout)
    assert start(workspace, receiver, "goose", f"find {private}")[1]["reply"] == "False"
    assert start(workspace, receiver, "qwen-code")[1]["outcome"] == "unsupported"

    program = write(workspace.home / "elsewhere/qwen", SCRIPT, 0o755)
    workspace.env["SESSIONPIPE_ACP_QWEN_CODE"] = str(program)
    restart_daemon(workspace, receiver)
    _, ack = start(workspace, receiver, "qwen-code")
    assert ack["outcome"] == "failed" and str(program) in ack["detail"]
    workspace.write_config('[box]\nmounts = [{ source = "~/elsewhere" }]')

    assert start(workspace, receiver, "qwen-code")[1]["reply"] == "Heard hello"


def test_antigravity_has_a_process_for_each_turn(workspace, receiver):
    workspace.garth("control", "mode", "auto")
    session, ack = start(workspace, receiver, "antigravity", "--help")
    assert (way(ack), ack["applied"]) == ("resume", {"permission": "edits"})
    assert ack["reply"] == "Heard --help\n\nRefused on this machine: command"
    workspace.garth("control", "mode", "safe")

    assert receiver.command("prompt", session, text="fail")["detail"] == "ERROR no quota"
    assert "status 137" in receiver.command("prompt", session, text="die")["detail"]
    assert way(receiver.command("prompt", session, text="again")) == "resume"

    first, *_, last = (entry["arguments"][2:] for entry in heard(workspace))
    assert first == ["--output-format", "stream-json", "--mode", "accept-edits"]
    assert last == ["--output-format", "stream-json", "--conversation", "its-own"]
    assert receiver.command("cancel", session)["outcome"] == "unsupported"


def test_files_are_saved_privately_and_out_of_gits_sight(workspace, receiver):
    picture = receiver.upload("a picture.png", bytes(range(256)) * 5000, "image/png")
    session, _ = start(workspace, receiver, "goose", files=[picture, receiver.upload("b", b"hi")])
    receiver.command("prompt", session, text="more", nonce="n" * 22, files=[picture])

    place = f".sessionpipe/files/{session.removeprefix('goose:')}"
    heading = "\n\nAttached files (saved in this folder):\n"
    assert texts(workspace) == [
        f"hello{heading}- {place}/a picture.png (image/png, 1.2 MB)\n- {place}/b (text/plain, 2 B)",
        f"more{heading}- {place}/{'n' * 22}/a picture.png (image/png, 1.2 MB)"]
    saved = workspace.checkout / place / "a picture.png"
    assert saved.read_bytes() == receiver.files[picture["sha256"]]
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert ".sessionpipe" not in workspace.host("git", "status", "--short").stdout


def test_one_bad_file_keeps_the_others_and_the_message_out(workspace, receiver):
    good, bad = receiver.upload("good", b"fine"), receiver.upload("bad", b"signed")
    session, _ = start(workspace, receiver, "goose")

    for served in (b"forged", b"signed" + bytes(1 << 20), b"sig", None):
        receiver.files[bad["sha256"]] = served
        ack = receiver.command("prompt", session, text="lost", files=[good, bad])
        assert (ack["outcome"], ack["code"]) == ("failed", "file")
        assert ack["detail"].startswith("bad: ")
    never, ack = start(workspace, receiver, "goose", "lost", files=[good, bad])
    assert ack["code"] == "file"
    assert receiver.command("prompt", never, text="lost")["code"] == "no_session"
    # Too long a name for the disk, which is found only once the first is written.
    long = {**good, "name": "é" * 200}
    assert receiver.command("prompt", session, text="lost", files=[good, long])["code"] == "file"

    assert not list(workspace.checkout.glob(".sessionpipe/**/good"))
    assert texts(workspace) == ["hello"]
    assert way(receiver.command("prompt", session, text="kept", files=[good])) == "api"


def test_no_file_is_written_through_a_planted_link(workspace, receiver):
    session, _ = start(workspace, receiver, "goose")
    options = {"text": "look", "files": [receiver.upload("a", b"content")]}
    outside = workspace.home / "outside"
    outside.mkdir()

    place = workspace.checkout
    for number, name in enumerate([".sessionpipe", "files", session.split(":")[1], "3" * 22]):
        place = link(place / name, outside)
        ack = receiver.command("prompt", session, nonce=str(number) * 22, **options)
        assert (ack["outcome"], ack["code"]) == ("failed", "file")
        place.unlink()
    (workspace.checkout / ".sessionpipe/.gitignore").unlink()
    link(workspace.checkout / ".sessionpipe/.gitignore", outside / "ignore")

    assert way(receiver.command("prompt", session, **options)) == "api"
    assert list(outside.iterdir()) == []


def test_files_stay_only_if_an_agent_has_had_their_message(workspace, receiver):
    def send(text, name):
        ack = receiver.command("prompt", session, text=text, files=[receiver.upload(name, b"hi")])
        saved = workspace.checkout.glob(".sessionpipe/files/*/*/*")
        return ack["outcome"], [file.name for file in saved]
    session, _ = start(workspace, receiver, "goose")
    assert send("die", "heard") == ("failed", ["heard"])
    write(workspace.checkout / "no-load")
    assert send("lost", "unheard") == ("unsupported", ["heard"])

    write(workspace.checkout / "no-login")
    _, ack = start(workspace, receiver, "goose", files=[receiver.upload("first", b"hi")])
    assert ack["outcome"] == "failed"
    assert len(list(workspace.checkout.glob(".sessionpipe/files/*"))) == 1


def test_a_large_input_is_not_kept_until_its_call_ends(workspace, receiver):
    session, _ = start(workspace, receiver, "goose", "write 10 100000")
    receiver.await_event("turn.ended", session)

    for kind, inputs in [("tool.started", [True, True]), ("tool.ended", [True, False])]:
        assert ["input" in event["data"] for event in receiver.events_of(kind, session)] == inputs
