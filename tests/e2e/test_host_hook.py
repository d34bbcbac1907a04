"""The hook on the host never blocks, fails or prints, and needs nothing else to be running."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.host_agent import HELPER, HostAgent, daemons_of, state_of
from harness.waiting import wait_until
from sinking import PATIENCE, FileSink, calls_in, daemon_pid
from telling import tail

SILENCE = (0, "", "")


@pytest.fixture
def agent(workspace):
    return HostAgent(workspace)


def outcome(result):
    return result.returncode, result.stdout, result.stderr


def test_hooks_that_come_at_once_with_nothing_running_all_arrive(workspace):
    file = FileSink(workspace)
    workspace.garth("daemon", "stop")
    agents = [HostAgent(workspace) for _ in range(8)]

    with ThreadPoolExecutor(len(agents)) as pool:
        list(pool.map(lambda agent: agent.call(*"abcde"), agents))

    wait_until(lambda: len(calls_in(file.events())) == 40, "all of the calls", PATIENCE)
    for agent in agents:
        own = [event for event in file.events() if event["session"]["id"] == agent.id]
        assert calls_in(own) == list("abcde")
    wait_until(lambda: len(daemons_of(workspace)) == 1, "one daemon to be left", PATIENCE)


def test_a_frozen_daemon_holds_up_no_hook(workspace, agent, receiver):
    receiver.connect(workspace)
    pid = daemon_pid(workspace)
    os.kill(pid, signal.SIGSTOP)
    try:
        agent.call("one")
        assert outcome(agent.say("Stop")) == SILENCE
    finally:
        os.kill(pid, signal.SIGCONT)

    receiver.await_event("turn.ended", agent.session)
    assert calls_in(receiver.events) == ["one"]


def test_it_is_silent_when_it_can_keep_nothing(workspace, agent):
    payload = agent.payload("Stop", last_assistant_message="word " * 100_000)
    state = state_of(workspace)
    state.parent.mkdir(parents=True, exist_ok=True)
    state.write_text("")
    assert outcome(workspace.host(*agent.hook("Stop"), stdin=payload)) == SILENCE

    state.unlink()
    limited = workspace.host("prlimit", "--fsize=100", *agent.hook("Stop"), stdin=payload)
    assert outcome(limited) == SILENCE
    assert list((state / "sessions/spool").iterdir()) == []

    (state / "sessions/spool").chmod(0o500)
    assert outcome(workspace.host(*agent.hook("Stop"), stdin=payload)) == SILENCE
    (state / "sessions/spool").chmod(0o700)


def test_it_is_silent_however_it_is_called(workspace, agent):
    file = FileSink(workspace)
    for words in ([], [state_of(workspace)], [state_of(workspace), "unknown", "Stop"]):
        assert outcome(workspace.host(HELPER, "report", *words, stdin="{}")) == SILENCE
    for payload in ("", "[", "\0"):
        assert outcome(workspace.host(*agent.hook("Stop"), stdin=payload)) == SILENCE
    assert outcome(workspace.host("sh", "-c", '"$@" <&- >&- 2>&-', "sh",
                                  *agent.hook("Stop"))) == SILENCE

    agent.call("after")
    assert file.calls_up_to("after") == ["after"]


@pytest.mark.parametrize("mebibytes, calls", [(47, ["huge", "after"]), (60, ["after"])])
def test_a_huge_payload_is_read_to_its_end(workspace, agent, mebibytes, calls):
    file = FileSink(workspace)
    with workspace.start(*agent.hook("PreToolUse")) as hook:
        hook.stdin.write(agent.payload("PreToolUse", tool_name="Write", tool_use_id="huge",
                                       tool_input={"content": "abc " * (mebibytes << 18)}))
        assert hook.communicate(timeout=PATIENCE) == ("", "") and hook.returncode == 0

    agent.call("after")
    assert file.calls_up_to("after") == calls
    log = state_of(workspace) / "sessions/log"
    assert (log.exists() and "was too large" in log.read_text()) == ("huge" not in calls)


def test_it_ends_though_the_agent_leaves_its_input_open(workspace, agent):
    file = FileSink(workspace)
    hook = workspace.start(*agent.hook("PreToolUse"))
    print(agent.payload("PreToolUse", tool_name="Bash", tool_use_id="one"), file=hook.stdin,
          flush=True)

    assert hook.wait(PATIENCE) == 0
    assert file.calls_up_to("one") == ["one"]


def test_the_daemon_keeps_none_of_the_agents_pipes_or_variables(workspace, agent):
    file = FileSink(workspace)
    workspace.garth("daemon", "stop")
    ours, theirs = os.pipe()

    subprocess.run(agent.hook("PreToolUse"), env={"AGENTS_OWN": "1"}, pass_fds=[theirs], text=True,
                   input=agent.payload("PreToolUse", tool_name="Bash", tool_use_id="one"))
    os.close(theirs)

    file.calls_up_to("one")
    with open(ours) as pipe, open(f"/proc/{daemon_pid(workspace)}/environ") as variables:
        assert pipe.read() == ""
        assert "AGENTS_OWN" not in variables.read()


def test_with_no_set_up_the_daemon_takes_the_home_that_has_its_state(workspace, agent):
    payload = agent.payload("SessionStart", source="startup")
    workspace.host(*agent.hook("SessionStart"), stdin=payload, env={"HOME": "/chosen"})
    wait_until(lambda: not os.listdir(state_of(workspace) / "sessions/spool"), "a daemon", PATIENCE)

    assert tail(workspace)[0]["session"]["cwd"] == "~/project"
