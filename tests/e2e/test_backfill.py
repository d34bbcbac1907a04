"""A new sink is told of the sessions that agents have kept, and of nothing said in them."""

import json
import os
import sqlite3
import subprocess
import time
import uuid
from contextlib import closing

from harness.host_agent import HostAgent
from harness.receiver import HOUR_MS, now_ms, session_of, timestamp
from sinking import FileSink, sink_row

BEGAN = (now_ms() - 2 * HOUR_MS) // 1000 * 1000
ASKED, REPLIED = timestamp(BEGAN), timestamp(BEGAN + HOUR_MS)
PROMPT, REPLY = "Fix the build\nprivate detail", "private reply"


def keep(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def claudes(folder, cwd, prompt=PROMPT):
    return keep(folder / f"projects/slug/{uuid.uuid4()}.jsonl",
                {"type": "user", "cwd": str(cwd), "timestamp": ASKED,
                 "message": {"content": prompt}},
                {"type": "assistant", "timestamp": REPLIED,
                 "message": {"model": "a-model", "content": [{"type": "text", "text": REPLY}]}})


def codexs(home, cwd, thread, source="cli"):
    def item(role, text, moment):
        return {"type": "response_item", "timestamp": moment,
                "payload": {"type": "message", "role": role, "content": [{"text": text}]}}

    return keep(home / f".codex/sessions/2027/01/04/rollout-2027-01-04T10-00-00-{thread}.jsonl",
                {"type": "session_meta", "timestamp": ASKED,
                 "payload": {"id": thread, "cwd": str(cwd), "source": source}},
                item("user", PROMPT, ASKED), item("assistant", REPLY, REPLIED))


def geminis(home, cwd, session):
    keep(home / ".gemini/tmp/project/chats/session-1.jsonl", {"sessionId": session, "kind": "main"},
         {"type": "user", "timestamp": ASKED, "content": [{"text": PROMPT}]},
         {"type": "gemini", "timestamp": REPLIED, "content": REPLY})
    (home / ".gemini/tmp/project/.project_root").write_text(f"{cwd}\n")


def antigravitys(home, session):
    keep(home / f".gemini/antigravity-cli/brain/{session}/.system_generated/logs/transcript.jsonl",
         {"type": "USER_INPUT", "created_at": ASKED,
          "content": f"<USER_REQUEST>\n{PROMPT}\n</USER_REQUEST>"},
         {"type": "PLANNER_RESPONSE", "created_at": REPLIED, "content": REPLY})


def devins(home, cwd, session):
    path = home / ".local/share/devin/cli/sessions.db"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as store, store:
        store.execute("CREATE TABLE sessions (id, model, working_directory, created_at,"
                      " last_activity_at, main_chain_id)")
        store.execute("CREATE TABLE message_nodes (session_id, node_id, parent_node_id,"
                      " chat_message)")
        store.execute("INSERT INTO sessions VALUES (?, 'a-model', ?, ?, ?, 1)",
                      (session, str(cwd), BEGAN // 1000, (BEGAN + HOUR_MS) // 1000))
        store.executemany("INSERT INTO message_nodes VALUES (?, ?, ?, ?)", [
            (session, 0, None, json.dumps({"role": "user", "content": PROMPT,
                                           "metadata": {"is_user_input": True}})),
            (session, 1, 0, json.dumps({"role": "assistant", "content": REPLY}))])


def told(workspace, events):
    sink_row(workspace, behind=0)
    return {session_of(event): event for event in events() if event["type"] == "session.backfill"}


def test_each_agents_sessions_are_told(workspace, receiver):
    home, cwd = workspace.home, workspace.checkout
    plain, packed, gemini, antigravity = (str(uuid.uuid4()) for _ in range(4))
    claude, other = claudes(home / ".claude", cwd), claudes(home / ".claude-work", cwd)
    codexs(home, cwd, plain)
    subprocess.run(["zstd", "--quiet", "--rm", codexs(home, cwd, packed)], check=True)
    codexs(home, cwd, str(uuid.uuid4()), source={"subagent": "review"})
    geminis(home, cwd, gemini)
    antigravitys(home, antigravity)
    devins(home, cwd, "brisk-otter")
    keep(claude.with_stem(str(uuid.uuid4()))).write_bytes(b"\xff{\n[]\n")
    os.mkfifo(claude.with_stem(str(uuid.uuid4())))

    receiver.add_as_sink(workspace, tier=3)

    events = told(workspace, lambda: receiver.events)
    assert set(events) == {
        f"claude-code:{claude.stem}", f"claude-code:{other.stem}", f"codex:{plain}",
        f"codex:{packed}", f"gemini-cli:{gemini}", f"antigravity:{antigravity}",
        "devin:brisk-otter"}
    for name, event in events.items():
        assert (event["session"]["seq"], event["session"]["title"]) == (0, "Fix the build"), name
        assert event["session"].get("cwd") == (None if antigravity in name else "~/project"), name
        assert event["data"]["started_at"] == ASKED, name
        if packed not in name:
            assert (event["data"]["last_at"], event["data"]["turns"]) == (REPLIED, 1), name
    assert "private" not in json.dumps(receiver.events)


def test_a_boxs_sessions_are_told_but_nothing_that_it_links_to(workspace):
    hosts = claudes(workspace.home / "elsewhere", workspace.checkout)
    own = claudes(workspace.checkout / "made", workspace.checkout, "Use DB_PASSWORD=hunter2222")
    workspace.sh(f"mkdir -p ~/.claude; cp -r made/projects ~/.claude; cd ~/.claude/projects;"
                 f"ln -s {hosts} slug; ln -s {hosts.parent} linked")

    events = told(workspace, FileSink(workspace).events)

    assert list(events) == [f"claude-code:{own.stem}"]
    assert events[f"claude-code:{own.stem}"]["session"]["title"] == "Use DB_PASSWORD=[redacted]"


def test_it_goes_as_far_back_as_asked_and_to_that_sink_alone(workspace, receiver):
    recent, old, forgotten = (claudes(workspace.home / ".claude", workspace.checkout)
                              for _ in range(3))
    os.utime(old, (time.time() - 40 * 86_400,) * 2)
    file = FileSink(workspace)
    assert set(told(workspace, file.events)) == {f"claude-code:{recent.stem}",
                                                 f"claude-code:{forgotten.stem}"}
    workspace.garth("forget", forgotten.stem)
    receiver.add_as_sink(workspace, "--no-backfill", "--name", "board")

    workspace.garth("sink", "backfill", "board", "--since", "60d")

    agent = HostAgent(workspace)
    agent.call("last")
    receiver.await_event("tool.started")
    file.calls_up_to("last")
    assert {event["session"]["id"] for event in receiver.events} == {
        recent.stem, old.stem, agent.id}
    assert old.stem not in file.path.read_text()


def test_a_receiver_that_takes_no_backfill_gets_none(workspace, receiver):
    claudes(workspace.home / ".claude", workspace.checkout)
    receiver.discovery["capabilities"] = ["events"]

    receiver.add_as_sink(workspace)

    assert "takes no backfill" in workspace.garth("sink", "backfill", receiver.url,
                                                  check=False).stderr
    assert told(workspace, lambda: receiver.events) == {}
