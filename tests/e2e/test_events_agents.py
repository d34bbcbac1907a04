"""The real agents' turns become events, in boxes and on the host."""

import json

import pytest

from harness import codex
from harness.claude import made_up_api_key, set_up_claude
from harness.programs import claude_program, codex_program
from harness.scripted_model import HOST, ScriptedModel
from telling import data_of, report, state_of, tail
from test_timeline import codex_turn, gemini_turn, opencode_turn

COMMAND = "ls README.md"


def claude_turn(workspace, serve, _authority, command):
    set_up_claude(workspace, serve(HOST, ScriptedModel(command), port=0), made_up_api_key())
    return "claude", "--", "-p", "hi"


def check_transcript(workspace, harness):
    """A hook that itself says nothing of the turn names the agent's file."""
    pattern, event = {"claude-code": (".claude/projects/*/*.jsonl", "Stop"),
                      "codex": (".codex/sessions/*/*/*/*.jsonl", "Stop"),
                      "gemini-cli": (".gemini/tmp/*/chats/*.jsonl", "AfterAgent")}[harness]
    [file] = [*workspace.home.glob(pattern),
              *state_of(workspace).glob(f"projects/*/home/{pattern}")]
    report(workspace, harness, event,
           json.dumps({"session_id": "copy", "transcript_path": str(file)}).encode())
    [said] = data_of(tail(workspace, "--session", "copy"), "turn.transcript")
    assert (said["user"], said["assistant"]) == ("hi", "The scripted turn is done.")


def check_turn(workspace, harness, *, boxed):
    events = tail(workspace)
    [row] = workspace.garth_json("sessions")
    assert (row["session"].partition(":")[0], row["boxed"]) == (harness, boxed)
    assert [event["type"] for event in events if event["type"] not in (
        "session.heartbeat", "turn.progress", "garth.observed", "session.ended")] == [
        "session.started", "turn.started", "tool.started", "tool.ended", "turn.ended",
        "turn.transcript"]
    [said], [call] = data_of(events, "turn.transcript"), data_of(events, "tool.ended")
    assert (said["user"], said["assistant"]) == ("hi", "The scripted turn is done.")
    assert call["ok"] and call["input"]["command"] == COMMAND and "README" in str(call["output"])
    facts = events[-1]["session"]
    assert (facts["cwd"], facts["branch"], facts["title"]) == ("~/project", "main", "hi")
    if harness != "opencode":  # Which has no transcript, nor a hook for its end.
        assert facts["model"] and data_of(events, "session.ended")
        check_transcript(workspace, harness)
    return events


@pytest.mark.parametrize("harness, set_up", [
    ("claude-code", claude_turn), ("codex", codex_turn), ("gemini-cli", gemini_turn),
    ("opencode", opencode_turn)])
def test_a_turn_in_a_box(workspace, serve, authority, harness, set_up):
    workspace.garth("hooks", "install", "claude-code", "codex", "gemini-cli")
    workspace.garth(*set_up(workspace, serve, authority, COMMAND), timeout=90)

    [seen] = data_of(check_turn(workspace, harness, boxed=True), "garth.observed")
    assert "ls" in seen["programs"]


def test_a_call_that_fails_ends_once(workspace, serve, authority):
    workspace.garth(*claude_turn(workspace, serve, authority, "echo no; exit 1"), timeout=90)

    assert [call["ok"] for call in data_of(tail(workspace), "tool.ended")] == [False]


def test_claude_codes_turns_on_the_host(workspace, serve):
    api = serve("llm.test", ScriptedModel(COMMAND), tls=False, port=0)
    env = {"ANTHROPIC_BASE_URL": f"http://{api.endpoint}", "ANTHROPIC_API_KEY": made_up_api_key(),
           "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    workspace.garth("hooks", "install", "claude-code")
    workspace.host(claude_program(), "-p", "hi", env=env, timeout=90)
    first, *_ = check_turn(workspace, "claude-code", boxed=False)

    workspace.host(claude_program(), "-p", "--continue", "again", env=env, timeout=90)
    events = tail(workspace, "--session", first["session"]["id"])
    assert [data["source"] for data in data_of(events, "session.started")] == ["startup", "resume"]
    said = data_of(events, "turn.transcript")[-1]
    assert (said["turn"], said["user"], said["assistant"]) == (
        1, "again", "The scripted turn is done.")


def test_codexs_turn_on_the_host(workspace, serve):
    key = codex.made_up_secret()
    api = serve("llm.test", codex.ScriptedOpenAi(codex.running(COMMAND), accepted={key}),
                tls=False, port=0)
    workspace.garth("hooks", "install", "codex")
    workspace.host(codex_program(), "exec", "-c", f'openai_base_url="http://{api.endpoint}/v1"',
                   "hi", env={"CODEX_API_KEY": key}, timeout=90)
    check_turn(workspace, "codex", boxed=False)
