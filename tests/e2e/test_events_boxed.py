"""A box speaks only for its own sessions, and only its own home is read for it."""

import fcntl
import json

from surroundings import write
from telling import Session, data_of, record, state_of, stored, tail
from test_timeline import act


def turn_in_box(workspace, last_message="", **fields):
    """What was said in it. One process tells of all of it, since a turn ends with its agent."""
    session = Session(workspace, **fields)
    act(workspace, f"""
tell("UserPromptSubmit", prompt="hi", **{session.fields})
tell("Stop", last_assistant_message={last_message!r}, **{session.fields})
""")
    [said] = data_of(session.events(), "turn.transcript")
    return said["user"], said["assistant"]


def test_a_box_cannot_speak_for_the_host_or_for_another_box(workspace):
    ours, other = workspace.checkout, workspace.new_checkout("other")
    sessions = [Session(workspace, box=box).tell("SessionStart") for box in (None, other, ours)]
    for session in sessions:
        Session(workspace, box=ours, session_id=session.id).tell("UserPromptSubmit", prompt="mine")
    assert [session.facts().get("title") for session in sessions] == [None, None, "mine"]
    assert [row["boxed"] for row in workspace.garth_json("sessions")] == [False, True, True]


def test_a_box_claims_no_folder_but_its_own_and_no_approval(workspace):
    def folder(claimed):
        session = Session(workspace, box=workspace.checkout, cwd=f"{workspace.checkout}{claimed}")
        return session.tell("SessionStart").facts()["cwd"]

    assert [folder(claimed) for claimed in ("/src", "/../other", "-other", "/..\0")] == [
        "~/project/src", "~/project", "~/project", "~/project"]

    session = Session(workspace, box=workspace.checkout)
    for call in ("call-1", "garth-1"):
        session.tell("PermissionRequest", tool_name="Bash", tool_use_id=call)
    assert [data["attention_id"][:5] for data in data_of(session.events(), "attention.needed")] == [
        "call-", "perm-"]


def test_a_transcript_is_read_only_from_the_boxs_home_and_through_no_link(workspace):
    home = workspace.home
    private = write(home / "private/t.jsonl", record("assistant", "of the host"))
    workspace.sh(f"cd; cat > own.jsonl; mkfifo pipe; ln -s {private} file; "
                 f"ln -s {private.parent} folder", stdin=record("assistant", "of the box"))

    assert turn_in_box(workspace, transcript_path=f"{home}/own.jsonl") == ("hi", "of the box")
    for path in (private, f"{home}{'/..' * 12}{private}", f"/proc/self/root{private}",
                 home / "file", home / "folder/t.jsonl", home / "pipe"):
        assert turn_in_box(workspace, transcript_path=str(path)) == ("hi", ""), path
    assert b"of the host" not in stored(workspace)
    assert Session(workspace, transcript_path=str(private)).tell("Stop").events()
    assert b"of the host" in stored(workspace)


def test_without_a_kept_home_a_turn_has_its_prompt_and_last_message(workspace):
    workspace.write_config('[box]\nhome = "throwaway"')
    assert turn_in_box(workspace, "ho") == ("hi", "ho")


def test_what_garth_saw_under_a_call_follows_it(workspace, serve):
    serve("data.test")
    workspace.write_config('[network]\nallow = ["data.test"]\nprivate = ["data.test"]')
    act(workspace, """
import functools
tell = functools.partial(tell, transcript_path="/none")
with turn("fetch"):
    run("curl -s -u ann:hunter2 https://data.test/report; curl -s https://other.test/")
    shell("/bin/true unexplained")
""")

    [call] = data_of(tail(workspace), "tool.ended")
    assert data_of(tail(workspace, tier=0), "garth.observed") == []
    assert data_of(tail(workspace, tier=2), "garth.observed") == [{
        "tool": "Bash", "call_id": call["call_id"], "programs": ["sh", "curl"],
        "hosts": ["data.test"], "refused": ["other.test"]}]
    [seen] = data_of(tail(workspace), "garth.observed")
    assert "GET data.test/report 200" in seen["requests"]
    assert "curl -s https://other.test/" in seen["commands"]
    assert b"hunter2" not in stored(workspace) and "unexplained" not in json.dumps(seen)


def test_a_payload_over_the_limit_is_read_to_its_end_and_logged(workspace):
    session = Session(workspace, box=workspace.checkout).tell("SessionStart")
    log = state_of(workspace) / "sessions/log"
    assert session.events() and not log.exists()

    workspace.run("bash", "-o", "pipefail", "-c", "head -c 20M /dev/zero | garth hook claude")

    assert len(session.events()) == 1
    assert f"in the box of {workspace.checkout}: its payload was too large" in log.read_text()


def test_a_boxs_backlog_holds_up_no_other_session(workspace):
    heavy, other = Session(workspace), Session(workspace)
    workspace.sh("cd; cat > a; cp a b", stdin=record("assistant", "word") * 50_000)
    workspace.garth("hooks", "install")
    with open(state_of(workspace) / "sessions/lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # So that no daemon starts.
        act(workspace, f"""
for name in "ab" * 4:
    tell("Stop", session_id="{heavy.id}", transcript_path="{workspace.home}/" + name)
""")
        other.tell("SessionStart")

    order = [event["session"]["id"] for event in tail(workspace, tier=0)]

    assert order[0] == order[-1] == heavy.id and other.id in order
    assert len(data_of(heavy.events(tier=0), "turn.ended")) == 8


def test_a_box_begins_only_so_many_sessions(workspace):
    act(workspace, """
for number in range(1100):
    tell("SessionStart", session_id=f"00000000-0000-4000-8000-{number:012}", source="startup")
""")
    other = Session(workspace, box=workspace.new_checkout("other")).tell("SessionStart")

    begun = {event["session"]["id"] for event in tail(workspace, tier=0)}

    assert other.id in begun and 1000 < len(begun) < 1100
    assert "it has begun too many sessions" in (state_of(workspace) / "sessions/log").read_text()
