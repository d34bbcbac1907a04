"""The row for many machines that long-poll one board."""

import json
import queue
import random
import resource
import selectors
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from statistics import median

from board_wire import Wire
from harness.board import HELLO, Board, Machine, Person
from harness.receiver import PATIENCE, new_session
from harness.waiting import wait_until
from harness.workspace import Workspace
from processes import cpu_seconds, memory_mib
from rounds import QUICK, Effort, Sample, Samples, interleave

MACHINES = 5000
WAIT_SECONDS = 25
# Few enough for the board's limit on one browser's requests.
PAIRED_BY_ONE_BROWSER = 250


def _pair_some(owner: Person, first: int) -> list[Machine]:
    person = Person(owner.board, owner.key)
    person.sign_in()
    token = person.new_token()
    return [person.pair({**HELLO, "name": f"machine-{number}"}, token)
            for number in range(first, first + PAIRED_BY_ONE_BROWSER)]


class _Fleet:
    """Machines that poll from one thread, each on a connection of its own."""

    def __init__(self, machines: list[Machine]) -> None:
        self._wires = {machine.id: Wire(machine.board, machine.token) for machine in machines}
        self._selector = selectors.DefaultSelector()
        self._arrivals: queue.Queue[tuple[float, bytes]] = queue.Queue()
        self._is_over = False
        for number, machine in enumerate(machines):
            self._selector.register(self._wires[machine.id].socket, selectors.EVENT_READ, machine)
            # So that polls end evenly, as those of machines that started at different times do.
            self._poll(machine, 1 + number % WAIT_SECONDS)
        self._thread = ThreadPoolExecutor(1)
        self._polling = self._thread.submit(self._keep_polling)

    def _poll(self, machine: Machine, seconds: int = WAIT_SECONDS) -> None:
        self._wires[machine.id].ask("GET", f"/control?machine={machine.id}&wait={seconds}")

    def _keep_polling(self) -> None:
        while not self._is_over:
            for key, _ in self._selector.select(0.2):
                if body := self._wires[key.data.id].answer():
                    self._arrivals.put((time.perf_counter(), body))
                else:
                    self._poll(key.data)

    def time_command(self, person: Person, machine: Machine) -> float:
        signed = person.sign(machine.id, "prompt", new_session(), text="Run the tests too")
        began = time.perf_counter()
        message = person.post("/commands", signed)["id"]
        arrived, body = self._arrivals.get(timeout=PATIENCE)
        if json.loads(body)["messages"][0]["id"] != message:
            raise RuntimeError(f"another command arrived: {body!r}")
        machine.ack(message)
        self._poll(machine)
        return arrived - began

    def close(self) -> None:
        self._is_over = True
        self._thread.shutdown()
        self._selector.close()
        for wire in self._wires.values():
            wire.close()
        self._polling.result()


def measure(_: Workspace, effort: Effort) -> Samples:
    count = PAIRED_BY_ONE_BROWSER if effort is QUICK else MACHINES
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with closing(Board()) as board:
        person, pid = board.enrol(), board.process.pid
        with ThreadPoolExecutor(4) as browsers:
            lots = browsers.map(partial(_pair_some, person), range(0, count, PAIRED_BY_ONE_BROWSER))
        machines = [machine for lot in lots for machine in lot]
        unconnected_mib = memory_mib({pid}, "Pss")

        def sample(fleet: _Fleet) -> Sample:
            cpu_before, began = cpu_seconds(pid), time.perf_counter()
            time.sleep(effort.load_seconds)
            busy = (cpu_seconds(pid) - cpu_before) / (time.perf_counter() - began)
            times = []
            for machine in random.sample(machines, effort.runs):
                time.sleep(random.uniform(0, 0.1))
                times.append(fleet.time_command(person, machine))
            mib = memory_mib({pid}, "Pss")
            return {"machines online": online(), "PSS MiB": mib,
                    "KiB/machine": (mib - unconnected_mib) * 1024 / count,
                    "idle % of a core": busy * 100, "command ms": median(times) * 1000}

        def online() -> int:
            return sum(machine["online"] for machine in person.machines().values())

        with closing(_Fleet(machines)) as fleet:
            wait_until(lambda: online() == count, "every machine to poll", PATIENCE)
            return interleave(effort, {"garth": partial(sample, fleet)})
