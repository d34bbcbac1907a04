"""A board or its database dies, and nothing that was acknowledged is lost."""

import http.client
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from harness.board import event
from harness.postgres import Postgres
from harness.receiver import PATIENCE, new_session
from harness.waiting import wait_until

SESSION = new_session()


class Load:
    """Senders that share two sessions, and try each batch on one board after another."""

    SESSIONS = ["codex:one", "codex:two"]

    def __init__(self, token, boards):
        self.token, self.boards = token, boards
        self.numbers = itertools.count()
        self.acknowledged = []
        self.is_over = threading.Event()

    def is_taken(self, board, events):
        try:
            answer = board.send(self.token, *events)
        except (OSError, http.client.HTTPException):
            return False
        answer.expect(202, 429, 503)
        return answer.status == 202

    def send(self, boards):
        while not self.is_over.is_set():
            seq = next(self.numbers)
            events = [event("x.y", session, seq) for session in self.SESSIONS]
            if any(self.is_taken(board, events) for board in boards):
                self.acknowledged.append(seq)

    @contextmanager
    def running(self):
        with ThreadPoolExecutor() as pool:
            senders = [pool.submit(self.send, self.boards[::way]) for way in (1, -1) * 3]
            try:
                self.await_more()
                yield
            finally:
                self.is_over.set()
                for sender in senders:
                    sender.result()

    def await_more(self):
        goal = len(self.acknowledged) + 100
        wait_until(lambda: len(self.acknowledged) > goal, "events to be taken", PATIENCE)

    def check(self, person):
        for session in self.SESSIONS:
            stored, has_more = [-1], True
            while has_more:
                page = person.get("/session", ref=session, after=stored[-1])
                stored += [each["session"]["seq"] for each in page["events"]]
                has_more = page["more"]
            assert set(self.acknowledged) - set(stored) == set()


@contextmanager
def polling(machine):
    """Yields the future of a poll that has looked, found nothing, and waits."""
    def seen():
        return machine.board.sql("SELECT seen_ms FROM machines")

    before = seen()
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(machine.poll, 25)
        wait_until(lambda: seen() != before, "the poll to wait", PATIENCE)
        yield poll


def check_command_wakes(person, machine):
    with polling(machine) as poll:
        sent = person.send(machine.id, "cancel", SESSION)
        # A poll that nothing wakes ends empty.
        assert [message["id"] for message in poll.result()] == [sent]
    machine.ack(sent)
    assert person.command(SESSION, sent)["outcome"] == "delivered"


def test_what_was_acknowledged_outlives_a_killed_board(board):
    person = board.enrol()
    machine = person.pair()
    sent = person.send(machine.id, "cancel", SESSION)
    load = Load(machine.sink_token, [board])
    with load.running():
        board.kill()
    board.start()
    load.check(person)
    assert [message["id"] for message in machine.poll()] == [sent]
    machine.ack(sent)
    check_command_wakes(person, machine)


def test_two_boards_share_the_work_and_one_goes_on_alone(start_board, postgres_server):
    first = start_board(database=postgres_server.new_database())
    second = start_board("--url", first.url, database=first.database)
    person = first.enrol()
    machine = person.pair()
    load = Load(machine.sink_token, [first, second])
    with load.running():
        check_command_wakes(person, replace(machine, board=second))
        check_command_wakes(replace(person, board=second), machine)
        sent = person.send(machine.id, "cancel", SESSION)
        first.kill()
        load.await_more()
    load.check(replace(person, board=second))
    assert [message["id"] for message in replace(machine, board=second).poll()] == [sent]
    assert "PostgreSQL" not in first.log + second.log


def test_boards_outlive_a_crash_of_postgres(start_board):
    with closing(Postgres()) as postgres:
        # The board must overrule this.
        hasty = postgres.new_database() + "?options=-csynchronous_commit%3Doff"
        first = start_board(database=hasty)
        second = start_board("--url", first.url, database=first.database)
        person = first.enrol()
        machine = person.pair()
        load = Load(machine.sink_token, [first])
        with load.running():
            postgres.stop()
        first.send(machine.sink_token, event("x.y", SESSION, 0)).expect(503)
        first.request("GET", "/healthz").expect(503)
        assert "PostgreSQL" in first.log
        postgres.start()
        load.check(person)
        # The second was idle throughout, so it finds each connection dead on first use.
        for seq in range(8):
            replace(machine, board=second).send(event("x.y", SESSION, seq))
            second.request("GET", "/healthz").expect(200)
        check_command_wakes(person, replace(machine, board=second))


def test_a_database_of_a_newer_garth_is_refused_and_left_alone(board):
    person = board.enrol()
    board.kill()
    board.sql("UPDATE format SET version = version + 1")
    with pytest.raises(RuntimeError, match="newer garth.*upgrade garth"):
        board.start()
    board.sql("UPDATE format SET version = version - 1")
    board.start()
    assert person.get("/me")["account"]["name"] == "Ada"


def test_a_write_that_postgres_undoes_for_a_deadlock_is_run_again(start_board, postgres_server):
    board = start_board(database=postgres_server.new_database())
    machine = board.enrol().pair()
    board.sql("""CREATE SEQUENCE tries;
        CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          IF nextval('tries') = 1 THEN RAISE deadlock_detected; END IF; RETURN NEW; END $$;
        CREATE TRIGGER losing BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION lose()""")
    assert machine.send(event("session.started", SESSION, 0))["accepted"] == 1
    assert board.sql("SELECT last_value, (SELECT count(*) FROM events) FROM tries") == [["2", "1"]]
