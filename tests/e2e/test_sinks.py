"""Events reach files, webhooks and receivers: all of them, in order, and no others."""

import base64
import contextlib
import hmac
import json
import os
import random
import signal
import threading
import time

import pytest

from harness.host_agent import HostAgent, daemons_of, state_of, supervisors_of
from harness.origin import Response
from harness.receiver import answer
from harness.waiting import wait_until
from sinking import PATIENCE, FileSink, calls_in, sink_row


@pytest.fixture
def agent(workspace):
    made = HostAgent(workspace)
    made.say("SessionStart", source="startup")
    return made


def batch_of(request):
    return json.loads(request.body)["events"]


def calls_up_to(receiver, last):
    receiver.await_event("tool.started", call_id=last)
    return calls_in(receiver.events)


@contextlib.contextmanager
def backlog(receiver, agent):
    """What the agent says within is all in the outbox before any of it is sent."""
    arrived, released = threading.Event(), threading.Event()

    def hold(request):
        arrived.set()
        released.wait()
        return receiver.serve(request)

    receiver.script("events", hold)
    agent.call("first")
    assert arrived.wait(PATIENCE)
    yield
    agent.workspace.garth("sessions")
    released.set()


def test_only_what_is_said_while_a_sink_is_there_leaves(workspace, agent, receiver):
    agent.call("before")
    assert workspace.garth_json("sink", "ls") == []

    receiver.add_as_sink(workspace, "--no-backfill")
    agent.call("during")
    assert calls_up_to(receiver, "during") == ["during"]
    assert receiver.events_of("session.started") == []

    workspace.garth("sink", "rm", receiver.url)
    agent.call("removed")
    receiver.add_as_sink(workspace, "--no-backfill")
    agent.call("again")
    assert calls_up_to(receiver, "again") == ["during", "again"]


def test_each_sink_gets_what_tail_shows_for_it(workspace, agent, receiver):
    receiver.add_as_sink(workspace, "--no-backfill", "--name", "board", "--pii", tier=1)
    file = FileSink(workspace, "--no-backfill", "--machine", "desk", tier=3)
    agent.call("one", command="mail a@example.test; export DB_PASSWORD=hunter2222")

    file.calls_up_to("one")
    calls_up_to(receiver, "one")
    for name, events in (("events.jsonl", file.events()), ("board", receiver.events)):
        shown = workspace.garth("tail", "--sink", name).stdout.splitlines()
        assert events[0] in map(json.loads, shown)
    assert file.events()[0]["data"]["input"] == {
        "command": "mail a@example.test; export DB_PASSWORD=[redacted]"}
    assert file.events()[-1]["session"]["machine"] == "desk"
    assert file.path.stat().st_mode & 0o777 == 0o600
    assert "input" not in receiver.events[0]["data"]
    assert receiver.events[-1]["session"]["machine"] != "desk"
    headers = receiver.requests("events")[0].headers
    assert (headers["sessionpipe-protocol"], headers["content-type"]) == ("1", "application/json")
    assert receiver.sink_token not in workspace.garth("sink", "ls").stdout


def test_a_target_that_will_not_do_is_refused(workspace, receiver):
    workspace.run("true")
    receiver.discovery["protocol"] = [2]
    for words, reason in [
            ([f"file:{workspace.checkout}/events"], "outside every checkout"),
            (["file:~/missing/events"], "folder that exists"),
            (["file:~"], "folder that exists"),
            (["file:~/events", "--token", "abc"], "takes no --token"),
            (["file:~/events", "--tier", "4"], "--tier"),
            (["http://board.example.test"], "use https"),
            (["https://me:pw@board.example.test"], "--token"),
            ([receiver.url, "--secret", "plain"], "whsec_"),
            ([receiver.url], "protocol 1")]:
        refused = workspace.garth("sink", "add", *words, check=False)
        assert refused.returncode != 0 and reason in refused.stderr, words
    receiver.script("discovery", lambda _: None)
    assert "no usable answer" in workspace.garth("sink", "add", receiver.url, check=False).stderr
    assert workspace.garth_json("sink", "ls") == []

    workspace.garth("sink", "add", "file:~/events")
    assert sink_row(workspace)["tier"] == 0


def test_a_file_is_begun_again_when_moved_and_never_written_through_a_link(workspace, agent):
    file = FileSink(workspace)
    agent.call("one")
    file.calls_up_to("one")
    moved = file.path.rename(workspace.home / "moved")
    kept = moved.read_bytes()
    file.path.symlink_to(moved)

    agent.call("two")
    sink_row(workspace, state="failing")
    file.path.unlink()
    workspace.garth("sink", "retry", "events.jsonl")

    assert file.calls_up_to("two") == ["two"]
    assert moved.read_bytes() == kept


@pytest.mark.parametrize("written", [10, 100])
def test_a_line_that_was_cut_short_is_finished(workspace, agent, written):
    file = FileSink(workspace, "--no-backfill")
    file.path.unlink()
    file.path.mkdir()
    agent.call("one")
    sink_row(workspace, state="failing")
    workspace.garth("daemon", "stop")
    line = workspace.garth("tail", "--sink", "events.jsonl").stdout.splitlines()[-1]
    workspace.garth("daemon", "stop")
    file.path.rmdir()
    file.path.write_text(line[:written])

    workspace.garth("sink", "retry", "events.jsonl")

    file.calls_up_to("one")
    assert file.path.read_text() == line + "\n"


def test_a_webhook_is_signed_and_a_retry_keeps_its_id(workspace, agent, serve):
    statuses = {"GET": 404, "POST": 503}
    hook = serve("hooks.example.test", lambda request: Response(b"", statuses[request.method]))
    key = os.urandom(24)
    workspace.garth("sink", "add", "https://hooks.example.test/T0/hidden?x=1", "--tier", "1",
                    "--no-backfill", "--token", "-", "--secret", "-",
                    stdin=f"a-token\r\nwhsec_{base64.b64encode(key).decode()}\r\n")

    agent.call("one")
    sink_row(workspace, state="failing")
    agent.call("two")
    statuses["POST"] = 204
    workspace.garth("sink", "retry", "hooks.example.test")
    row = sink_row(workspace, behind=0)

    posts = [request for request in hook.requests if request.method == "POST"]
    assert [calls_in(batch_of(post)) for post in posts[-3:]] == [["one"], ["one"], ["two"]]
    ids = [post.headers["webhook-id"] for post in posts]
    assert ids[0] == ids[-2] != ids[-1]
    for post in posts:
        moment = post.headers["webhook-timestamp"]
        signed = f"{post.headers['webhook-id']}.{moment}.".encode() + post.body
        assert post.headers["webhook-signature"] == "v1," + base64.b64encode(
            hmac.digest(key, signed, "sha256")).decode()
        assert abs(int(moment) - time.time()) < 300
        assert (post.target, post.headers["authorization"]) == ("/T0/hidden?x=1", "Bearer a-token")
    assert "hidden" not in json.dumps(row)


def test_batches_keep_within_the_receivers_limits(workspace, agent, receiver):
    receiver.discovery["batch"] = {"max_events": 3, "max_bytes": 4096}
    receiver.add_as_sink(workspace, "--no-backfill", tier=3)
    with backlog(receiver, agent):
        agent.call(*"abcdefg")
        agent.call("h", "i", command="é " * 30_000)

    assert calls_up_to(receiver, "i") == ["first", *"abcdefghi"]
    assert max(len(batch_of(request)) for request in receiver.requests("events")) == 3
    assert max(len(request.body) for request in receiver.requests("events")) <= 4096


def test_events_that_a_202_rejects_are_counted_and_not_sent_again(workspace, agent, receiver):
    receiver.add_as_sink(workspace, "--no-backfill")
    receiver.script("events", lambda request: answer(202, {
        "accepted": 0, "duplicates": 0,
        "rejected": [{"id": batch_of(request)[0]["id"], "reason": "tier_type\x1b[2J"}]}))

    agent.call("rejected")
    assert "tier_type" in sink_row(workspace, skipped=1)["error"]
    agent.call("taken")

    assert calls_up_to(receiver, "taken") == ["taken"]
    assert "\x1b" not in workspace.garth("sink", "ls").stdout


@pytest.mark.parametrize("status", [400, 413])
def test_only_the_event_at_fault_is_skipped(workspace, agent, receiver, status):
    receiver.add_as_sink(workspace, "--no-backfill")
    receiver.meddle = lambda request: (answer(status, {"reason": "invalid"})
                                       if b'"bad"' in request.body else receiver.serve(request))
    with backlog(receiver, agent):
        agent.call(*"abcde", "bad", *"fgh")

    assert calls_up_to(receiver, "h") == ["first", *"abcdefgh"]
    row = sink_row(workspace, behind=0)
    assert (row["skipped"], row["delivered"]) == (1, len(receiver.events))
    assert str(status) in row["error"]


def test_a_401_pauses_until_the_sink_is_added_with_a_new_token(workspace, agent, receiver):
    receiver.add_as_sink(workspace, "--no-backfill")
    receiver.sink_token = "renewed"
    agent.call("one")
    assert "401" in sink_row(workspace, state="paused")["error"]
    agent.call("two")
    assert sink_row(workspace, state="paused")["behind"] >= 2
    assert len(receiver.requests("events")) == 1

    workspace.garth("sink", "add", receiver.url, "--token", "renewed")

    assert calls_up_to(receiver, "two") == ["one", "two"]
    assert sink_row(workspace, state="ok")["tier"] == 2


def test_a_403_lowers_the_tier_and_nothing_raises_it(workspace, agent, receiver):
    receiver.add_as_sink(workspace, "--no-backfill", tier=3)
    receiver.discovery["max_tier"] = 1
    agent.call("one")
    assert calls_up_to(receiver, "one") == ["one"]
    assert [batch_of(each)[0]["tier"] for each in receiver.requests("events")] == [3, 1]
    assert "input" not in receiver.events[0]["data"]

    receiver.discovery["max_tier"] = 3
    receiver.add_as_sink(workspace, tier=2)
    agent.call("two")
    assert receiver.await_event("tool.started", call_id="two")["tier"] == 2


def test_no_other_answer_loses_an_event(workspace, agent, receiver):
    receiver.add_as_sink(workspace, "--no-backfill", "--name", "board", tier=1)

    def take_and_hang_up(request):
        receiver.serve(request)

    def babble(request):
        request.socket.sendall(b"SSH-2.0\r\n\r\n")

    failures = {
        "400": ("paused", answer(400, {"reason": "unsupported_protocol", "supported": [2]})),
        "429": ("failing", answer(429, retry_after="3600")),
        "302": ("failing", answer(302, location=f"{receiver.url}/elsewhere")),
        "403": ("failing", answer(403, {"reason": "forbidden"})),
        "404": ("failing", answer(404)), "500": ("failing", answer(500)),
        "usable": ("failing", take_and_hang_up), "answer": ("failing", babble)}
    for word, (state, failure) in failures.items():
        receiver.meddle = failure if callable(failure) else lambda _: failure
        agent.call(word)
        assert word in sink_row(workspace, state=state)["error"]
        receiver.meddle = None
        workspace.garth("sink", "retry", "board")
        sink_row(workspace, state="ok", behind=0, skipped=0)

    assert calls_in(receiver.events) == list(failures)
    assert receiver.requests("unknown") == []


def test_a_429_is_tried_again_by_itself(workspace, agent, receiver):
    receiver.add_as_sink(workspace, "--no-backfill")
    receiver.script("events", answer(429, retry_after="1"))
    agent.call("one")
    assert calls_up_to(receiver, "one") == ["one"]


def test_a_stalling_receiver_holds_up_no_other_sink_and_is_tried_again(workspace, agent, receiver):
    receiver.add_as_sink(workspace, "--no-backfill")
    file = FileSink(workspace, "--no-backfill")
    receiver.script("events", receiver.stall)

    agent.call("one")
    receiver.wait(lambda: receiver.requests("events"), "the first try")
    agent.call("two")

    assert file.calls_up_to("two") == ["one", "two"]
    assert calls_up_to(receiver, "two") == ["one", "two"]


def test_killing_the_daemon_at_random_loses_and_doubles_nothing(workspace, agent, receiver):
    chance = random.Random(7)
    receiver.add_as_sink(workspace, "--no-backfill")
    file = FileSink(workspace, "--no-backfill", tier=3)
    said = []

    def kill(pids):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def take_and_kill(request):
        response = receiver.serve(request)
        kill(daemons_of(workspace))
        return response

    receiver.script("events", take_and_kill)
    for _ in range(40):
        more = [f"call-{len(said) + count}" for count in range(chance.randint(1, 6))]
        agent.call(*more, command="word " * chance.choice([1, 5000]))
        said += more
        daemons = wait_until(lambda: daemons_of(workspace), "a daemon", PATIENCE)
        time.sleep(chance.random() ** 2 * 0.04)  # Chooses the point; nothing is awaited.
        kill(supervisors_of(workspace) * chance.randint(0, 1) + daemons)
        wait_until(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in daemons), "its end",
                   PATIENCE)
    agent.call("last")

    assert file.calls_up_to("last") == calls_up_to(receiver, "last") == [*said, "last"]
    assert receiver.duplicates > 0
    sent = {(event["session"]["seq"], event["id"])
            for request in receiver.requests("events")
            if len(request.body) == int(request.headers["content-length"])
            for event in batch_of(request)}
    assert sent == {(event["session"]["seq"], event["id"]) for event in receiver.events}
    assert list((state_of(workspace) / "sessions/spool").iterdir()) == []
