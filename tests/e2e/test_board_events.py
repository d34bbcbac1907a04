"""What the board makes of events: each once, in any order, and for no longer than it was told."""

import random
from pathlib import Path

import pytest

from boarding import live
from harness.board import event
from harness.receiver import HOUR_MS, new_session, now_ms
from harness.waiting import wait_until
from telling import Session

SESSION = new_session()
OTHER = new_session()


@pytest.fixture
def person(board):
    return board.enrol()


@pytest.fixture
def machine(person):
    return person.pair()


def send_all(machine, events):
    for at in range(0, len(events), 50):
        assert machine.send(*events[at:at + 50])["rejected"] == []


def numbers(person, session, **query):
    events = person.get("/session", ref=session, **query)["events"]
    return [each["session"]["seq"] for each in events]


def found(person, **query):
    return [session["ref"] for session in person.sessions(**query)]


def said(session, seq, words, **options):
    return event("turn.transcript", session, seq, turn=0, user="go", assistant=words, **options)


def test_a_session_is_grouped_by_what_it_last_did(person, machine):
    for seq, (kind, data, state) in enumerate([
            ("session.started", {}, "done"),
            ("turn.started", {}, "working"),
            ("attention.needed", {"attention_id": "a", "kind": "permission"}, "needs_you"),
            ("tool.started", {"tool": "Read", "agent_id": "helper"}, "needs_you"),
            ("attention.cleared", {"attention_id": "a"}, "working"),
            ("attention.needed", {"attention_id": "b", "kind": "question"}, "needs_you"),
            ("tool.ended", {"tool": "Ask"}, "working"),
            ("turn.ended", {"background": 2}, "working"),
            ("attention.needed", {"attention_id": "c", "kind": "idle"}, "working"),
            ("turn.ended", {"background": 0}, "done"),
            ("session.heartbeat", {}, "working"),
            ("session.ended", {}, "done")]):
        machine.send(event(kind, SESSION, seq, **data))
        shown, = person.sessions()
        assert (shown["state"], shown["machine_id"]) == (state, machine.id), (seq, kind)
        assert shown["ended"] == (kind == "session.ended")


def test_a_subagents_prompt_stays_open_while_its_parent_uses_tools(start_board, workspace):
    person = start_board().enrol()
    workspace.garth("sink", "add", person.board.url, "--tier", "1", "--token", "-",
                    stdin=person.new_token() + "\n")
    session = Session(workspace).tell("UserPromptSubmit", prompt="go")
    session.tell("PermissionRequest", tool_name="Bash", tool_input={}, agent_id="helper")
    for count, (more, state) in enumerate([({}, "needs_you"), ({"agent_id": "helper"}, "working")]):
        session.tell("PostToolUse", tool_name="Read", tool_input={}, **more)
        wait_until(lambda: person.sessions() and sum(
            each["type"] == "tool.ended" for each in
            person.get("/session", ref=f"claude-code:{session.id}")["events"]) > count,
            "the call", 60)
        assert person.sessions()[0]["state"] == state


def random_history(chance):
    def one(seq):
        attention = {"attention_id": chance.choice("abc")}
        need = {**attention, "kind": chance.choice(["permission", "idle"]),
                "garth_agent_id": "helper" * (attention["attention_id"] == "c")}
        kind, data = chance.choice([
            *[("attention.needed", need)] * 3,
            *[("attention.cleared", attention)] * 2,
            *[(kind, {}) for kind in ("session.started", "session.heartbeat", "session.heartbeat",
                                      "session.ended", "turn.started", "turn.transcript", "x.y")],
            ("turn.ended", {"background": chance.randrange(2)}), ("turn.progress", {"turn": seq}),
            ("tool.started", {}), ("tool.ended", {}), ("tool.started", {"agent_id": "helper"})])
        facts = {"title": f"t{seq}", "title_source": chance.choice(["custom", "harness"]),
                 "model": f"m{seq}", "branch": chance.choice(["", f"b{seq}"]),
                 "attended": chance.random() < 0.5}
        return event(kind, SESSION, seq, time_ms=now_ms() - chance.randrange(HOUR_MS),
                     about=dict(chance.sample(sorted(facts.items()), 2)), **data)
    return [one(seq) for seq in range(chance.randint(2, 12))]


def test_any_order_of_arrival_with_repeats_gives_the_same_session(person, machine):
    def outcome(name, batches):
        answers = [machine.send(*({**each, "session": {**each["session"], "id": name}}
                                  for each in batch)) for batch in batches]
        shown = person.get("/session", ref=f"claude-code:{name}")
        return ({**shown["session"], "ref": "", "id": "", "short_id": ""}, shown["progress"],
                [each["id"] for each in shown["events"]], sum(each["accepted"] for each in answers))

    states = set()
    for seed in range(60):
        chance = random.Random(seed)
        history = random_history(chance)
        mixed = history + chance.sample(history, 2)
        chance.shuffle(mixed)
        size = chance.randint(1, 3)
        in_order = outcome(f"ordered-{seed}", [history])
        assert in_order[2:] == ([each["id"] for each in history], len(history))
        assert outcome(f"mixed-{seed}", [mixed[at:at + size] for at in range(0, len(mixed), size)]
                       ) == in_order, seed
        states.add(in_order[0]["state"])
    assert states == {"needs_you", "working", "done"}


def test_a_bad_event_is_rejected_and_the_rest_of_its_batch_is_kept_as_sent(person, machine):
    good = said(SESSION, 1, "a\0b 'c' ?1 \U0001f600", extra={"kept": [1.5, None]},
                about={"title": "x\0y", "machine": "m\0"})
    bad = [{**good, **change} for change in (
        {"type": "Nonsense"}, {"time": "noon"}, {"data": []}, {"session": {"id": "a b", "seq": 1}},
        {"session": {"id": "a", "seq": -1}}, {"harness": {}}, {"tier": 1}, {"protocol": 2})]
    answer = machine.send(*bad, 7, good, good)
    assert (answer["accepted"], answer["duplicates"]) == (1, 1)
    assert [each["reason"] for each in answer["rejected"]] == [
        *["malformed"] * 6, "tier_type", *["unsupported_protocol"] * 2]
    assert person.get("/session", ref=SESSION)["events"] == [good]
    assert found(person, q="'c' ?1") == [SESSION]


def test_a_forgotten_session_leaves_nothing_and_late_events_do_not_bring_it_back(
        board, person, machine):
    def traces():
        return [table for table in ("sessions", "events", "words", "commands")
                if "zebra" in str(board.sql(f"SELECT * FROM {table}"))]

    first = said(SESSION, 2, "zebra", about={"title": "zebra"})
    forgetting = event("session.forgotten", SESSION, 3)
    machine.send(first, said(OTHER, 1, "horse"))
    person.send(machine.id, "prompt", SESSION, text="zebra")
    assert len(traces()) == 4
    machine.send(forgetting)
    assert machine.send(first, said(SESSION, 1, "zebra"))["accepted"] == 0
    assert (traces(), found(person)) == ([], [OTHER])
    person.request("GET", f"/session?ref={SESSION}").expect(404)

    # It goes on, and then the sender repeats itself.
    machine.send(said(SESSION, 4, "again"))
    assert machine.send(forgetting)["duplicates"] == 1
    assert numbers(person, SESSION) == [4]
    machine.send(event("session.forgotten", SESSION, 0))
    person.post("/forget", {"ref": OTHER})
    assert found(person) == []
    person.request("POST", "/forget", {"ref": OTHER}).expect(404)


def test_forgetting_erases_attachments_that_no_other_session_awaits(board, person, machine):
    own, shared = person.upload("a.txt", b"zebra"), person.upload("b.txt", b"horse")
    machine.send(said(SESSION, 1, "zebra"))
    person.send(machine.id, "prompt", SESSION, text="look", files=[own, shared])
    person.send(machine.id, "prompt", OTHER, text="look", files=[shared])

    def is_on_disk():
        files = Path(board.database).parent.glob("board.db*")
        return any(b"zebra" in file.read_bytes() for file in files)

    assert is_on_disk() or "://" in board.database
    person.post("/forget", {"ref": SESSION})
    assert [machine.request("GET", f"/files/{file['sha256']}").status
            for file in (own, shared)] == [404, 200]
    assert not is_on_disk()


def test_a_session_stays_its_machines_while_that_is_paired(person, machine):
    other = person.pair()
    machine.send(said(SESSION, 1, "mine"))
    other.send(said(SESSION, 2, "no, mine"))
    assert person.sessions()[0]["machine_id"] == machine.id
    machine.request("POST", "/off", {}).expect(204)
    other.send(said(SESSION, 3, "mine now"))
    assert person.sessions()[0]["machine_id"] == other.id


def test_an_open_page_hears_what_retention_has_changed(board, person, machine):
    machine.send(event("turn.started", SESSION, 1), said(OTHER, 1, "old"))
    board.kill()
    board.start(under=["faketime", "-f", "+0 x12"])
    with live(person) as news:
        board.sql(f"UPDATE sessions SET last_ms = 1 WHERE ref = '{SESSION}'")
        board.sql("UPDATE events SET arrived_ms = 1 WHERE body LIKE '%turn.transcript%'")
        board.sql(f"UPDATE sessions SET oldest_ms = 1 WHERE ref = '{OTHER}'")
        untold = {SESSION, OTHER}
        while untold:
            untold -= set(next(news)["sessions"] or [])
    assert [(each["ref"], each["state"]) for each in person.sessions()] == [(SESSION, "done")]


def test_search_and_filters(person, machine):
    machine.send(
        said(SESSION, 1, "ÉCOLE is 100% done", time_ms=now_ms() - 1000, about={
            "title": "Fix Login", "machine": "desk", "account_id": "work", "launched_by": OTHER}),
        said(OTHER, 1, "100 done a_b!", about={
            "cwd": "~/shop", "branch": "tidy", "machine": "lap"}))
    assert found(person) == [OTHER, SESSION]
    for query in ({"q": "fix LOGIN"}, {"q": "école"}, {"q": "%"}, {"machine": "desk"},
                  {"q": person.sessions()[1]["short_id"]}, {"account": "work"},
                  {"launched_by": OTHER}, {"q": "100", "machine": "desk"}):
        assert found(person, **query) == [SESSION], query
    for words in ("~/shop", "tidy", "_", "b!"):
        assert found(person, q=words) == [OTHER], words
    assert found(person, q="école", machine="lap") == found(person.invite("Bob"), q="100") == []


def test_sessions_and_events_come_in_pages(person, machine):
    now = now_ms()
    done = [f"codex:s{age}" for age in range(120)]
    send_all(machine, [event("turn.ended", each, 0, time_ms=now - age)
                       for age, each in enumerate(done)])
    send_all(machine, [event("turn.started", SESSION, seq, time_ms=now - HOUR_MS)
                       for seq in range(0, 1200, 2)])
    first, second = person.get("/sessions"), person.get("/sessions", offset=100)
    assert [each["ref"] for each in first["sessions"] + second["sessions"]] == [SESSION, *done]
    assert (first["more"], second["more"]) == (True, False)
    assert first["counts"] == {"needs_you": 0, "working": 1, "done": 120}
    for query, expected, more in [({}, range(200, 1200, 2), True),
                                  ({"before": 200}, range(0, 200, 2), False),
                                  ({"after": 0}, range(2, 1002, 2), True),
                                  ({"after": 1198}, [], False)]:
        assert numbers(person, SESSION, **query) == list(expected)
        assert person.get("/session", ref=SESSION, **query)["more"] == more


def test_silent_sessions_end_and_old_events_go(start_board, database):
    board = start_board("--keep-days", "5", database=database)
    person = board.enrol()
    machine = person.pair()
    machine.send(event("turn.started", SESSION, 1), said(SESSION, 2, "zebra"),
                 event("attention.needed", OTHER, 1, attention_id="a", kind="permission"))

    def states():
        return {each["ref"]: each["state"] for each in person.sessions()}

    board.restart("+7h")
    wait_until(lambda: states() == {SESSION: "done", OTHER: "needs_you"}, "the work to end", 60)
    board.restart("+4d")
    wait_until(lambda: states()[OTHER] == "done", "the need to end", 60)
    machine.send(said(SESSION, 3, "horse"))
    assert numbers(person, SESSION) == [1, 2, 3]
    board.restart("+6d")
    wait_until(lambda: found(person) == [SESSION] and numbers(person, SESSION) == [3],
               "the old events to go", 60)
    assert (found(person, q="zebra"), found(person, q="horse")) == ([], [SESSION])


def test_an_account_over_its_size_loses_its_least_recent_events(start_board, database):
    board = start_board("--keep-mb", "1", database=database)
    person = board.enrol()
    machine, other = person.pair(), person.invite("Bob")
    other.pair().send(event("x.y", SESSION, 0, time_ms=1, padding="x" * 200_000))
    sessions = [new_session() for _ in range(3)]
    for age, session in enumerate(sessions):
        for seq in range(3):
            machine.send(event("x.y", session, seq, time_ms=now_ms() - age * HOUR_MS,
                               padding="x" * 200_000))
    board.restart()
    wait_until(lambda: numbers(person, sessions[1]) == [1, 2], "the excess to go", 60)
    assert found(person) == sessions[:2]
    assert (numbers(person, sessions[0]), numbers(other, SESSION)) == ([0, 1, 2], [0])
