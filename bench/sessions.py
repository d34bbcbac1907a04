"""The rows for the hook, a signed command, backfill and the idle daemon."""

import json
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from harness.host_agent import HostAgent, daemons_of, supervisors_of
from harness.receiver import Receiver, now_ms, timestamp
from harness.workspace import Workspace
from processes import memory_mib
from rounds import Effort, Sample, Samples, interleave

SESSIONS = 2000
TURNS = 20
CALLS_PER_RUN = 10
SETTLING_SECONDS = 7


@contextmanager
def _paired() -> Iterator[tuple[HostAgent, Receiver]]:
    """A session in a turn, of a person of its own: the other rows must have no daemon."""
    with closing(Receiver()) as receiver, closing(Workspace()) as workspace:
        receiver.connect(workspace)
        agent = HostAgent(workspace)
        agent.say("SessionStart", source="startup")
        agent.say("UserPromptSubmit", prompt="Fix the build")
        receiver.await_event("turn.started")
        yield agent, receiver


def _time_calls(argv: list[str], payload: Path, count: int) -> Sample:
    # Not hyperfine, whose version in Debian can give a command no input.
    times = []
    for _ in range(count):
        time.sleep(0.01)  # The daemon deals with the call before, as it does between an agent's.
        began = time.perf_counter()
        _, status = os.waitpid(os.posix_spawnp(argv[0], argv, os.environ, file_actions=[
            (os.POSIX_SPAWN_OPEN, 0, str(payload), os.O_RDONLY, 0)]), 0)
        times.append(time.perf_counter() - began)
        if status != 0:
            raise RuntimeError(f"{argv[0]} failed")
    return {"ms": median(times) * 1000}


def hook(_: Workspace, effort: Effort) -> Samples:
    with _paired() as (agent, receiver):
        no_op, payload = agent.workspace.home / "no-op", agent.workspace.home / "payload"
        agent.workspace.host("gcc", "-O2", "-static", "-xc", "-o", no_op, "-", stdin="int main(){}")
        payload.write_text(agent.payload("PreToolUse", tool_name="Bash",
                                         tool_input={"command": "make test"}))
        calls = effort.runs * CALLS_PER_RUN
        samples = interleave(effort, {
            "garth": partial(_time_calls, agent.hook("PreToolUse"), payload, calls),
            "static no-op": partial(_time_calls, [str(no_op)], payload, calls),
            "node -e 0": partial(_time_calls, ["node", "-e", "0"], payload, effort.runs)})
        receiver.await_event("tool.started", count=effort.rounds * calls)
    return samples


def _time_command(agent: HostAgent, receiver: Receiver) -> float:
    waiter = agent.workspace.start_garth("wait", "--session", agent.session)
    assert waiter.stdout
    signed = receiver.sign("prompt", agent.session, text="Run the tests too")
    time.sleep(0.2)  # For the waiter and the next poll to be in place.
    began = time.perf_counter()
    message = receiver.enqueue(signed)
    waiter.stdout.readline()
    seconds = time.perf_counter() - began
    agent.say("Stop", last_assistant_message="Done")  # The final ack waits for the reply.
    if (ack := receiver.await_ack(message)).get("mode") != "waiter":
        raise RuntimeError(f"the command did not go through the waiter: {ack}")
    return seconds


def command(_: Workspace, effort: Effort) -> Samples:
    with _paired() as (agent, receiver):
        return interleave(effort, {"garth": lambda: {
            "ms": median(_time_command(agent, receiver) for _ in range(effort.runs)) * 1000}})


def backfill(workspace: Workspace, effort: Effort) -> Samples:
    folder = workspace.home / "kept"
    turn = "".join(json.dumps({
        "type": role, "cwd": str(workspace.checkout), "timestamp": timestamp(now_ms()),
        "message": {"content": [{"type": "text", "text": "Some words of a turn. " * 50}]}}) + "\n"
        for role in ("user", "assistant"))
    (folder / "projects/project").mkdir(parents=True)
    for _ in range(SESSIONS):
        (folder / f"projects/project/{uuid.uuid4()}.jsonl").write_text(turn * TURNS)

    def tell_a_new_sink() -> Sample:
        with closing(Receiver()) as receiver, closing(Workspace()) as person:
            person.env["CLAUDE_CONFIG_DIR"] = str(folder)
            began = time.perf_counter()
            receiver.add_as_sink(person)
            added = time.perf_counter()
            receiver.wait(lambda: len(receiver.events) == SESSIONS, "every session")
            return {"sink add s": added - began, "all received s": time.perf_counter() - began}

    return interleave(effort, {"garth": tell_a_new_sink})


def _idle_daemon() -> Sample:
    with _paired() as (agent, receiver):
        _time_command(agent, receiver)
        time.sleep(SETTLING_SECONDS)
        pids = {*daemons_of(agent.workspace), *supervisors_of(agent.workspace)}
        if len(pids) != 2:
            raise RuntimeError("the daemon and its supervisor are not both running")
        return {"PSS MiB": memory_mib(pids, "Pss"), "RSS MiB": memory_mib(pids, "Rss"),
                "anonymous MiB": memory_mib(pids, "Anonymous"),
                "next command ms": _time_command(agent, receiver) * 1000}


def idle_daemon(_: Workspace, effort: Effort) -> Samples:
    return interleave(effort, {"garth": _idle_daemon})
