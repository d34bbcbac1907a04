"""Commands start and steer the real Codex, Gemini CLI and OpenCode, each in a box."""

import pytest

from delivering import Pausing, pair, put_on_path, restart_daemon, send_start, start, turns, way
from harness import codex, gemini, opencode, scripted_model
from harness.programs import GARTH, codex_program
from harness.receiver import session_of
from surroundings import write


@pytest.fixture
def openai(workspace, serve):
    model = codex.ScriptedOpenAi(has_websockets=False)
    model.pausing = Pausing(model)
    codex.set_up_codex(workspace, serve(codex.API_HOST, model.pausing, port=0))
    codex.store_key(workspace, model)
    yield model
    model.pausing.let_go()


def test_codex_is_started_given_a_file_and_resumed_under_the_commands_id(
        workspace, receiver, openai):
    pair(workspace, receiver, "auto")
    made = workspace.checkout / "hello.txt"
    session, ack = start(workspace, receiver, "codex", "--help", permission="safe")
    assert (way(ack), ack["reply"]) == ("resume", openai.final_text)
    assert ack["applied"] == {"permission": "safe"} and "session" not in ack
    assert made.exists(), openai.prompts[-1]["input"][-1]
    workspace.garth("control", "folders", "add", "--unboxed", ".")
    restart_daemon(workspace, receiver)

    openai.script = codex.running("cat .sessionpipe/files/*/*/note.txt > hello.txt")
    ack = receiver.command("prompt", session, text="/new",
                           files=[receiver.upload("note.txt", b"Mind the walrus.")])

    assert way(ack) == "resume" and "session" not in ack
    assert made.read_text() == "Mind the walrus."
    assert all(word in str(openai.prompts[-1]["input"]) for word in ("--help", "/new", "note.txt"))
    assert [(user.split()[0], said) for user, said in turns(receiver, session, 2)] == [
        ("--help", openai.final_text), ("/new", openai.final_text)]
    assert len(receiver.events_of("tool.ended", session)) == 2
    assert set(map(session_of, receiver.events)) == {session}
    assert not (workspace.home / ".codex").exists()


@pytest.mark.parametrize("level", ["read", "auto"])
def test_codex_keeps_its_level_and_model(workspace, receiver, openai, level):
    pair(workspace, receiver, "auto")
    made = workspace.checkout / "hello.txt"
    name = "gpt-6-sol"
    session, ack = start(workspace, receiver, "codex", permission=level, model=name)
    assert ack["applied"] == {"permission": level, "model": name}
    assert made.exists() == (level == "auto")
    made.unlink(missing_ok=True)

    assert way(receiver.command("prompt", session, text="again")) == "resume"

    assert made.exists() == (level == "auto")
    assert {prompt["model"] for prompt in openai.prompts} == {name}


def test_an_open_codex_takes_a_message_only_as_it_stops(workspace, receiver, openai, terminal):
    pair(workspace, receiver)
    terminal(GARTH, "codex", "--", "ponder")
    openai.pausing.await_pause()
    session = session_of(receiver.await_event("turn.started"))
    message = receiver.send("prompt", session, text="walrus")
    receiver.await_ack(message, "taken")

    openai.pausing.let_go()

    ack = receiver.await_ack(message)
    assert (way(ack), ack["reply"]) == ("turn", openai.final_text)
    assert "walrus" in openai.heard("user")
    assert receiver.command("prompt", session, text="otter")["outcome"] == "unsupported"


def test_codex_on_the_host_needs_no_hooks_to_be_resumed(workspace, receiver, serve):
    model = codex.ScriptedOpenAi(accepted={""})
    api = serve("api.test", model, tls=False)
    put_on_path(workspace, "codex", codex_program())
    write(workspace.home / ".codex/config.toml", f"""
model_provider = "own"
analytics.enabled = false
features.plugins = false
model_providers.own = {{ name = "own", base_url = "http://{api.endpoint}/v1" }}
""")
    pair(workspace, receiver, boxed=False)
    session, _ = start(workspace, receiver, "codex", "walrus")

    assert way(receiver.command("prompt", session, text="otter")) == "resume"

    assert "walrus" in str(model.prompts[-1]["input"])
    assert turns(receiver, session, 2) == [(word, model.final_text) for word in ("walrus", "otter")]


def test_gemini_takes_a_message_as_its_turn_stops(workspace, receiver, serve):
    model = gemini.ScriptedGemini()
    pausing = Pausing(model)
    gemini.set_up_gemini(workspace, serve(gemini.HOST, pausing, port=0), gemini.made_up_key())
    pair(workspace, receiver)
    workspace.start_garth("gemini", "--", "-p", "ponder").stdin.close()
    pausing.await_pause()
    session = session_of(receiver.await_event("turn.started"))
    message = receiver.send("prompt", session, text="otter")
    receiver.await_ack(message, "taken")

    pausing.let_go()

    ack = receiver.await_ack(message)
    assert (way(ack), ack["reply"]) == ("turn", model.final_text)
    assert "otter" in model.heard()


@pytest.mark.parametrize("harness", ["gemini-cli", "opencode"])
def test_an_acp_agent_is_allowed_cancelled_reloaded_and_refused(
        workspace, receiver, serve, harness):
    model, host, set_up, tool, key = {
        "gemini-cli": (gemini.ScriptedGemini(), gemini.HOST, gemini.set_up_gemini,
                       "run_shell_command", "AIza"),
        "opencode": (opencode.ScriptedAnthropic(), scripted_model.HOST, opencode.set_up_opencode,
                     "bash", "sk-ant"),
    }[harness]
    pausing = Pausing(model)
    set_up(workspace, serve(host, pausing, port=0), gemini.made_up_key(key))
    pair(workspace, receiver, "auto")

    model.calls = [(tool, {"command": "touch allowed", "description": "Scripted"})]
    session, message = send_start(workspace, receiver, harness, "/init walrus")
    ack = receiver.await_ack(message, timeout=120)
    assert (way(ack), ack["reply"]) == ("api", model.final_text)
    assert (workspace.checkout / "allowed").exists()

    message = receiver.send("prompt", session, text="ponder")
    pausing.await_pause()
    assert way(receiver.command("cancel", session)) == "api"
    assert receiver.await_ack(message)["reply"] == "The turn was cancelled."
    pausing.let_go()

    workspace.garth("control", "mode", "safe")
    restart_daemon(workspace, receiver)
    model.calls = [(tool, {"command": "touch refused", "description": "Scripted"})]
    ack = receiver.await_ack(receiver.send("prompt", session, text="again"), timeout=120)

    assert way(ack) == "resume"
    assert "Refused on this machine: " in ack["reply"] and "touch refused" in ack["reply"]
    assert not (workspace.checkout / "refused").exists()
    assert "/init walrus" in model.heard()
    assert [user for user, _ in turns(receiver, session, 3)] == ["/init walrus", "ponder", "again"]
    assert [event["data"]["reason"] for event in receiver.events_of("turn.ended")] == [
        "stop", "interrupt", "stop"]
    assert [event["data"]["ok"] for event in receiver.events_of("tool.ended")] == [True, False]
    assert set(map(session_of, receiver.events)) == {session}
