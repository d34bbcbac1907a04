"""What the tests of bringing messages to agents share."""

import threading

from harness.receiver import new_session
from surroundings import link


def put_on_path(workspace, name, program):
    folder = workspace.home / "bin"
    workspace.env["PATH"] = f"{folder}:{workspace.env['PATH']}"
    return link(folder / name, program)


def pair(workspace, receiver, mode="safe", boxed=True):
    receiver.connect(workspace, "--mode", mode, tier=3)
    if not boxed:
        workspace.garth("control", "folders", "add", "--unboxed", workspace.checkout)


def send_start(workspace, receiver, harness, text="hello", **fields):
    """Returns the session, and the message's id."""
    session = new_session(harness)
    fields.setdefault("cwd", str(workspace.checkout))
    return session, receiver.send("start", session, text=text, confirm=True, **fields)


def start(workspace, receiver, harness, text="hello", **fields):
    """Returns the session, and the final ack."""
    session, message = send_start(workspace, receiver, harness, text, **fields)
    return session, receiver.await_ack(message)


def way(ack):
    """How it was delivered."""
    assert ack["outcome"] == "delivered", ack
    return ack["mode"]


def restart_daemon(workspace, receiver):
    hellos = len(receiver.hellos)
    workspace.garth("daemon", "start")
    receiver.wait(lambda: len(receiver.hellos) > hellos, "a hello")


def turns(receiver, session, count):
    """What was said in a session's first turns, by its events."""
    receiver.await_event("turn.transcript", session, count=count)
    return [(event["data"]["user"], event["data"]["assistant"])
            for event in receiver.events_of("turn.transcript", session)]


class Pausing:
    """A model's script, which stops at each request that has a word until it is let go."""

    def __init__(self, model, word="ponder"):
        self._model, self._word = model, word.encode()
        self._reached, self._freed = threading.Event(), threading.Event()

    def __call__(self, request):
        if self._word in request.body:
            self._reached.set()
            self._freed.wait(120)
        return self._model(request)

    def await_pause(self):
        assert self._reached.wait(60)

    def let_go(self):
        self._freed.set()
