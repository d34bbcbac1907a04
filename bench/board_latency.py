"""The rows for the way from a hook to the board's page, and from the board to an agent."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from statistics import median

from board_page import page_of
from harness.board import Board, Person
from harness.host_agent import HostAgent
from harness.waiting import wait_until
from harness.workspace import Workspace
from rounds import Effort, Samples, interleave

SETTLING_SECONDS = 0.2


@contextmanager
def _paired() -> Iterator[tuple[HostAgent, Person, str]]:
    """A session in a turn, its person at the board, and its machine's id."""
    with closing(Board()) as board, closing(Workspace()) as workspace:
        person = board.enrol()
        machine = person.connect(workspace)
        agent = HostAgent(workspace)
        agent.say("SessionStart", source="startup")
        agent.say("UserPromptSubmit", prompt="Fix the build")
        wait_until(person.sessions, "the session to reach the board")
        yield agent, person, machine


def _medians(effort: Effort, time_ms: Callable[[], float]) -> Samples:
    return interleave(effort, {
        "garth": lambda: {"ms": median(time_ms() for _ in range(effort.runs))}})


def hook_to_page(_: Workspace, effort: Effort) -> Samples:
    with _paired() as (agent, person, _machine), page_of(person) as page:
        page.load()
        page.open_first_session()
        calls = count()

        def time_call() -> float:
            tool = f"Tool{next(calls):04}"
            page.watch_for(".call", tool)
            time.sleep(SETTLING_SECONDS)
            began_ms = time.time() * 1000
            agent.say("PreToolUse", tool_name=tool, tool_use_id=tool, tool_input={})
            return page.drawn_at_ms() - began_ms

        return _medians(effort, time_call)


def command(_: Workspace, effort: Effort) -> Samples:
    with _paired() as (agent, person, machine):
        def time_command() -> float:
            waiter = agent.workspace.start_garth("wait", "--session", agent.session)
            assert waiter.stdout
            signed = person.sign(machine, "prompt", agent.session, text="Run the tests too")
            time.sleep(SETTLING_SECONDS)  # For the waiter and the next poll to be in place.
            began = time.perf_counter()
            message = person.post("/commands", signed)["id"]
            waiter.stdout.readline()
            seconds = time.perf_counter() - began
            agent.say("Stop", last_assistant_message="Done")  # The final ack waits for the reply.
            if (ack := person.await_outcome(agent.session, message)["ack"]).get("mode") != "waiter":
                raise RuntimeError(f"the command did not go through the waiter: {ack}")
            return seconds * 1000

        return _medians(effort, time_command)
