"""What hooks' payloads become, at each tier, and what never gets into an event."""

import hashlib
import json
import random
import re
import socket
import sqlite3
import sys
from contextlib import closing

from harness.programs import GARTH, PROJECT
from harness.receiver import Receiver
from harness.waiting import wait_until
from surroundings import refusal, write
from telling import Session, data_of, record, report, state_of, stored, tail

TOKEN = "ghp_" + "madeUp123" * 4


def whole_session(workspace):
    session = Session(workspace, prompt_id="p1")
    edit = {"tool_name": "Edit", "tool_use_id": "c1",
            "tool_input": {"file_path": str(workspace.checkout / "src/a.c")}}
    session.tell("SessionStart", source="startup", model="opus")
    session.tell("UserPromptSubmit", prompt="Mend it 😀\nand test it", source="user")
    session.tell("PreToolUse", **edit)
    session.tell("PermissionRequest", tool_name="Edit", tool_input=edit["tool_input"])
    session.tell("Notification", notification_type="permission_prompt", message="A reminder")
    session.tell("PostToolUse", **edit, tool_response="edited", duration_ms=7)
    session.tell("SubagentStart", agent_id="a1", agent_type="Explore")
    session.tell("PostToolUseFailure", agent_id="a1", tool_name="Bash", error="it broke")
    session.tell("SubagentStop", agent_id="a1", agent_type="Explore")
    session.tell("PreCompact", trigger="manual")
    session.tell("Stop", last_assistant_message="Mended.",
                 background_tasks=[{"command": "make"}, {"command": "garth wait"}])
    return session.tell("SessionEnd", reason="prompt_input_exit")


def test_each_tier_adds_its_types_and_fields(workspace):
    workspace.host("git", "remote", "add", "origin", "https://ann:hunter2@git.test/a/b.git")
    session = whole_session(workspace)
    views = [session.events(tier=tier) for tier in range(4)]

    def fields(events):
        found = {}
        for event in events:
            found.setdefault(event["type"], set()).update(event["data"])
        return found

    wanted = {}
    for events, added in zip(views, [
        {"session.started": "source", "turn.started": "turn_id submitted_by",
         "attention.needed": "attention_id kind", "attention.cleared": "attention_id how",
         "turn.ended": "reason turn_id ms background", "session.ended": "reason"},
        {"turn.started": "prompt_chars", "attention.needed": "tool message",
         "tool.started": "tool call_id turn_id", "files.changed": "paths",
         "tool.ended": "tool call_id turn_id agent_id ok ms error", "context.compacted": "trigger",
         "subagent.started": "agent_id agent_type", "subagent.ended": "agent_id agent_type"},
        {"turn.progress": "turn at user assistant", "turn.transcript": "turn at user assistant"},
        {"tool.started": "input", "tool.ended": "input output"},
    ]):
        for kind, names in added.items():
            wanted[kind] = wanted.get(kind, set()) | set(names.split())
        assert fields(events) == wanted

    events = views[3]
    assert [event["session"].pop("seq") for event in events] == list(range(1, len(events) + 1))
    assert events[-1]["session"] == {
        "id": session.id, "machine": socket.gethostname(), "cwd": "~/project", "branch": "main",
        "repo": "https://git.test/a/b.git", "model": "opus", "title": "Mend it 😀",
        "title_source": "first-ask"}
    for tier, view in enumerate(views):
        for event in view:
            assert (event["protocol"], event["tier"]) == (1, tier)
            assert event["privacy"] == {"rulesets": ["secrets@1"], "pii": False}
            assert re.fullmatch("[0-9A-HJKMNP-TV-Z]{26}", event["id"])
            assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", event["time"])
    [needed], [said] = data_of(events, "attention.needed"), data_of(events, "turn.transcript")
    assert data_of(events, "attention.cleared") == [
        {"attention_id": needed["attention_id"], "how": "answered"}]
    assert (said["turn"], said["user"], said["assistant"]) == (
        0, "Mend it 😀\nand test it", "Mended.")
    assert data_of(events, "turn.started") == [
        {"turn_id": "p1", "prompt_chars": 22, "submitted_by": "user"}]
    assert data_of(events, "turn.ended")[0]["background"] == 1
    assert data_of(events, "files.changed") == [{"paths": ["src/a.c"]}]
    assert [data["ok"] for data in data_of(events, "tool.ended")] == [True, False]


def test_tail_prints_the_lines_that_a_sink_gets(workspace):
    file = workspace.home / "events.jsonl"
    workspace.garth("sink", "add", f"file:{file}", "--tier", "2", "--pii")
    follower = workspace.start_garth("tail", "--follow", "--tier", "2", "--pii")
    session = whole_session(workspace)

    shown = workspace.garth("tail", "--tier", "2", "--pii", "--session", session.id).stdout
    wait_until(lambda: file.exists() and file.read_text() == shown, "the same lines in the file")
    assert "".join(follower.stdout.readline() for _ in shown.splitlines()) == shown
    assert "session.ended" in shown.splitlines()[-1]
    assert workspace.garth("tail", "--tier", "2", "--pii", "--last", "2").stdout.splitlines() == (
        shown.splitlines()[-2:])


def test_a_heartbeat_comes_only_after_a_quiet_minute(workspace):
    session = Session(workspace).tell("UserPromptSubmit", prompt="go")
    assert not data_of(session.tell("PreToolUse", tool_name="Bash").events(), "session.heartbeat")
    with closing(sqlite3.connect(state_of(workspace) / "sessions/sessions.db")) as store, store:
        store.execute("UPDATE sessions SET state = json_set(state, '$.beat_ms', last_ms - 61000)")
    session.tell("PreToolUse", tool_name="Bash").tell("PreToolUse", tool_name="Bash")
    assert data_of(session.events(tier=0), "session.heartbeat") == [{}]


def test_who_attends_and_who_launched_is_unknown_until_it_is_said(workspace):
    def facts(env, **fields):
        said = Session(workspace, env=env, **fields).tell("UserPromptSubmit").facts()
        return said.get("attended"), said.get("launched_by")

    attended, launcher = "CLAUDE_CODE_SESSION_ATTENDED", "SESSIONPIPE_LAUNCHED_BY"
    assert facts({}) == facts({attended: "yes", launcher: "no colon"}) == (None, None)
    assert facts({attended: "1", launcher: "codex:7"}) == (True, "codex:7")
    assert facts({attended: "0", launcher: "claude-code:me"}, session_id="me") == (False, None)
    assert facts({launcher: "codex:7"}, agent_id="a1") == (None, None)
    for sign in ("SESSIONPIPE_CONTROL_JOB", "CLAUDE_CODE_HOST_SESSION_ID"):
        assert facts({attended: "0", sign: "x"}) == (True, None)
    assert facts({launcher: "codex:7"}, box=workspace.checkout) == (None, "codex:7")


def test_a_prompt_that_the_agent_wrote_is_marked_and_is_no_title(workspace):
    session = Session(workspace)
    for prompt in ("<task-notification>a</task-notification>", '<cross-session-message from="b">',
                   "<command-name>/x</command-name>", "<b>mine</b> now"):
        session.tell("UserPromptSubmit", prompt=prompt, source="not a word").tell("Stop")
    events = session.events(tier=0)
    assert data_of(events, "turn.started") == [{"injected": True}] * 3 + [{}]
    assert not any("background" in data for data in data_of(events, "turn.ended"))
    assert session.facts()["title"] == "<b>mine</b> now"

    write(session.transcript, '{"type":"custom-title","customTitle":"Named"}\n'
                              '{"type":"ai-title","aiTitle":"Guessed"}\n')
    assert session.tell("Stop").facts()["title"] == "Named"


def test_an_account_is_the_login_or_the_api_that_its_home_uses(workspace):
    def account(**options):
        return Session(workspace, **options).tell("SessionStart").facts().get("account_id")

    def use_api(folder, url):
        write(workspace.home / folder / "settings.json",
              json.dumps({"env": {"ANTHROPIC_BASE_URL": url}}))

    of_api = "api-" + hashlib.sha256(b"https://llm.test").hexdigest()[:16]
    write(workspace.home / ".claude.json",
          '{"oauthAccount": {"accountUuid": "a-1", "emailAddress": "ann@a.test"}}')
    use_api(".claude-other", "https://ann:pw@LLM.test:443/anthropic?key=1")
    use_api(".claude-usual", "https://api.anthropic.com")
    workspace.write_config('[agents.claude]\nendpoint = "https://llm.test/anthropic"')
    assert account() == "a-1"
    assert account(folder=".claude-other") == account(box=workspace.checkout) == of_api
    assert account(folder=".claude-usual") is None
    assert b"ann@" not in stored(workspace)


def test_no_secret_is_ever_stored(workspace):
    session = Session(workspace, model=TOKEN)
    write(session.transcript, record("assistant", f"I found {TOKEN}"))
    command = {"command": "mysql -phunter2 plain-database; curl -u ann:hunter2 a.test"}
    odd = {"text": f"a\n{TOKEN}", TOKEN: 1, "password": 20270102030405, "apiKey": "hunter2",
           "argv": ["login", "--password", "hunter2"], "max_tokens": 4096}
    session.tell("UserPromptSubmit", prompt=f"{'x' * 60} {TOKEN}")
    for tool_input in (command, odd):
        session.tell("PermissionRequest", tool_name="Bash", tool_input=tool_input)
        session.tell("PostToolUse", tool_name="Bash", tool_input=tool_input,
                     tool_response=f"{'y' * 65_515} {TOKEN}{' z' * 99}")
    session.tell("PostToolUseFailure", tool_name="Bash", error=odd)
    session.tell("Notification", message=f"DB_PASSWORD=hunter2 {TOKEN}")
    events = session.tell("StopFailure", error=TOKEN, last_assistant_message=TOKEN).events()

    kept = stored(workspace)
    assert [text for text in (b"madeUp", b"hunter2", b"20270102030405") if text in kept] == []
    assert b"plain-database" in kept
    first, second, _ = data_of(events, "tool.ended")
    assert len(first["output"]) == 65_536 and second["input"]["max_tokens"] == 4096
    assert data_of(events, "turn.transcript")[0]["assistant"] == "I found [redacted]"
    assert data_of(events, "turn.ended")[0]["reason"] == "error"


def test_people_are_hidden_on_request(workspace):
    write(workspace.home / ".claude.json", '{"oauthAccount": {"accountUuid": "account-1"}}')
    text = f"ann@a.test +1 415 555 0123 {workspace.home}/notes"
    session = Session(workspace).tell("UserPromptSubmit", prompt=text)
    session.tell("PostToolUse", tool_name="Bash", tool_input={"command": text, text: [text]})
    session.tell("Stop", last_assistant_message=text)

    plain, hidden = (json.dumps(session.events(*options)) for options in ([], ["--pii"]))
    for personal in ("ann@", "555 0123", str(workspace.home), "account-1",
                     f'"{socket.gethostname()}"'):
        assert personal in plain and personal not in hidden
    assert session.facts("--pii")["title"] == "[email] [phone] ~/notes"
    assert session.events("--pii")[0]["privacy"] == {
        "rulesets": ["secrets@1", "pii@1"], "pii": True}
    cut = Session(workspace).tell("UserPromptSubmit", prompt=f"{'x' * 70} ann@example.test")
    assert cut.facts()["title"].endswith(" ann@exam…")
    assert cut.facts("--pii")["title"].endswith("x [email]")


def test_a_reply_has_all_of_its_turn_though_the_transcript_lags(workspace):
    session = Session(workspace).tell("UserPromptSubmit", prompt="one")
    early = record("user", "one") + record("assistant", "Looking.")
    write(session.transcript, early + '{"type":"assi')
    [said] = data_of(session.tell("Stop", last_assistant_message="Done.").events(),
                     "turn.transcript")
    write(session.transcript, early + record("assistant", "Done.", timestamp=said["at"]))
    events = session.tell("UserPromptSubmit", prompt="two").tell(
        "Stop", last_assistant_message="Again.").events()
    assert [(said["turn"], said["assistant"]) for said in data_of(events, "turn.transcript")] == [
        (0, "Looking.\n\nDone."), (1, "Again.")]


def test_antigravitys_and_devins_turns_are_read_from_their_own_stores(workspace):
    file = write(workspace.home / "transcript.jsonl",
                 '{"type":"USER_INPUT","content":"<USER_REQUEST>hi</USER_REQUEST> more"}\n'
                 '{"type":"PLANNER_RESPONSE","content":"ho"}\n')
    database = write(workspace.home / ".local/share/devin/cli/sessions.db")
    with closing(sqlite3.connect(database)) as store:
        store.executescript("""
          CREATE TABLE sessions (
            id, model, working_directory, created_at, last_activity_at, main_chain_id);
          CREATE TABLE message_nodes (session_id, node_id, parent_node_id, chat_message);
          INSERT INTO sessions VALUES ('s', 'm', '/app', 1, 2, 3);
          INSERT INTO message_nodes VALUES
            ('s', 1, NULL, '{"role":"user","content":"hi","metadata":{"is_user_input":true}}'),
            ('s', 2, 1, '{"role":"assistant","content":"abandoned"}'),
            ('s', 3, 1, '{"role":"assistant","content":"ho"}');""")
    payload = json.dumps({"session_id": "s", "conversationId": "s", "transcriptPath": str(file)})
    for harness in ("antigravity", "devin"):
        report(workspace, harness, "Stop", payload.encode())
    assert [(said["user"], said["assistant"])
            for said in data_of(tail(workspace), "turn.transcript")] == [("hi", "ho")] * 2
    assert len(tail(workspace, "--session", "devin:s", tier=0)) == 2


def test_the_turn_of_an_agent_that_died_is_ended(workspace):
    session = Session(workspace)
    hook = [GARTH.with_name("garth-helper"), "report", state_of(workspace), "claude-code"]
    workspace.host(sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])",
                   *hook, "UserPromptSubmit", stdin=json.dumps(session.fields))
    wait_until(lambda: data_of(session.events(), "session.ended"), "the session's end", 30)
    assert data_of(session.events(), "turn.ended")[0]["reason"] == "interrupt"
    assert workspace.garth_json("sessions")[0]["state"] == "closed"


def test_forget_erases_a_session_here_and_tells_the_receiver(workspace):
    with closing(Receiver()) as receiver:
        receiver.add_as_sink(workspace, tier=3)
        gone = Session(workspace).tell("UserPromptSubmit", prompt="my diary " * 2000).tell("Stop")
        Session(workspace).tell("UserPromptSubmit", prompt="my shopping")
        [row] = [row for row in workspace.garth_json("sessions") if gone.id in row["session"]]
        assert b"my diary" in stored(workspace)
        assert "garth sessions" in refusal(workspace.garth("forget", "nobody", check=False))

        workspace.garth("forget", row["id"])

        [event] = gone.tell("UserPromptSubmit", prompt="my diary again").events()
        assert receiver.await_event("session.forgotten", row["session"]) == event
        assert set(event["session"]) == {"id", "seq"}
        assert b"my diary" not in stored(workspace) and b"my shopping" in stored(workspace)
        assert [row["title"] for row in workspace.garth_json("sessions")] == ["my shopping"]


ODD = [None, True, -1, 1e300, 2**64, "", "\0", "\ud83d", "/" + "a/" * 3000, "../..", "/",
       "/dev/zero", "file://%", "garth-1", "\x1b[2J", [], {}, [[{}]], {"command": 1}, [None, "a"]]


def mutated(value, chance):
    if isinstance(value, dict) and chance.random() < 0.95:
        return {key: mutated(inner, chance) for key, inner in value.items()
                if chance.random() < 0.95}
    return chance.choice(ODD) if chance.random() < 0.15 else value


def spoiled(payload, chance):
    at = chance.randrange(len(payload))
    return payload[:at] + chance.choice(
        [b"", payload[at + 1:], b"\xff\x80" + payload[at:], b"[" * 2000])


def test_mutated_payloads_and_transcripts_stop_nothing(workspace):
    chance = random.Random(7)
    corpus = PROJECT / "tests/fuzz/corpus"
    own = [json.loads(path.read_text()) for path in sorted(corpus.glob("adapter/*"))]
    public = [json.loads(json.loads(path.read_text())["input"]["stdin"] or "{}")
              for path in sorted(PROJECT.glob("../shared/conformance/harness/*/*.json"))]
    records = [json.loads(line) for path in sorted(corpus.glob("transcript/*"))
               for line in path.read_text().splitlines()]
    transcript = write(workspace.home / "transcript.jsonl", "".join(
        json.dumps(mutated(chance.choice(records), chance)) + "\n" for _ in range(200)))
    usual = ("SessionStart UserPromptSubmit PreToolUse PostToolUse PermissionRequest Stop "
             "SessionEnd ")
    hooks = [(harness, event) for harness, events in {
        "claude-code": usual + "Notification StopFailure SubagentStart PostToolUseFailure",
        "codex": usual + "Interrupt notify", "devin": usual, "opencode": usual, "garth": "Ask",
        "gemini-cli": "SessionStart BeforeAgent BeforeTool AfterTool Notification AfterAgent",
        "antigravity": "PreInvocation PostToolUse Stop"}.items() for event in events.split()]
    daemon = workspace.start_garth("daemon")
    wait_until((state_of(workspace) / "sessions/socket").exists, "the daemon")

    for number in range(1000):
        names = {"session_id": f"s{number // 100}", "conversationId": f"s{number // 100}",
                 "transcript_path": str(transcript), "transcriptPath": str(transcript)}
        seed = {**chance.choice(own), **chance.choice(own + public), **names}
        payload = json.dumps(mutated(seed, chance)).encode()
        report(workspace, *chance.choice(hooks),
               spoiled(payload, chance) if number % 8 == 0 else payload)

    assert Session(workspace).tell("SessionStart").events() and daemon.poll() is None
    events = tail(workspace)
    keys = {(event["harness"]["name"], *map(event["session"].get, ("id", "seq")))
            for event in events}
    assert len(keys) == len(events) > 500
    log = state_of(workspace) / "sessions/log"
    assert not log.exists() or log.read_text() == ""
