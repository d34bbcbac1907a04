"""A stand-in for Claude Code, and probes, for the tests of which commands a machine obeys."""

import json
import os
import signal

import telling
from harness.receiver import new_session
from harness.waiting import wait_until
from hosting import program, put_on_path
from sinking import daemon_pid

# Notes each message in `heard`, and replies with where and how it runs. It takes its time over
# one that says "hold", until there is a file `go`.
AGENT = r'''
[ "$1" = --help ] && exec echo '"plan" "dontAsk" "acceptEdits" "auto"'
[ -d /run/garth ] && place=box || place=host
mode=none
for word; do [ "$last" = --permission-mode ] && mode=$word; last=$word; done
while read -r line; do
  printf '%s\n' "$line" >> heard
  echo '{"type": "system", "subtype": "init", "session_id": "named"}'
  case $line in *hold*) until [ -e go ]; do sleep 0.02; done; esac
  echo "{\"type\": \"result\", \"subtype\": \"success\", \"result\": \"$place $mode $(pwd -P)\"}"
done
'''
DELIVERED = ("delivered", None)


def install_agent(workspace):
    agent = program(workspace, "claude", AGENT)
    put_on_path(workspace, agent.parent)
    return agent


def heard(folder):
    """The messages that the agent has had there."""
    record = folder / "heard"
    lines = record.read_text().splitlines() if record.exists() else []
    return [json.loads(line)["message"]["content"] for line in lines]


def unbox(workspace, folder=None):
    workspace.garth("control", "folders", "add", "--unboxed", folder or workspace.checkout)


def signed_start(receiver, folder, session=None, **fields):
    return receiver.sign("start", session or new_session(),
                         **{"text": "begin", "cwd": str(folder), "confirm": True, **fields})


def start(receiver, folder, session=None, **fields):
    """Returns the final ack."""
    return receiver.await_ack(receiver.enqueue(signed_start(receiver, folder, session, **fields)))


def verdict(ack):
    return ack["outcome"], ack.get("code")


def refused(code):
    return "refused", code


def judge(receiver, signed, **options):
    return verdict(receiver.await_ack(receiver.enqueue(signed, **options)))


def signed_key(receiver, key, **options):
    return receiver.sign("key.add", "sessionpipe:keys", key=key.record, **options)


def is_obeyed(receiver, key):
    """By a command that changes nothing, as the key adds itself."""
    return judge(receiver, signed_key(receiver, key, by=key)) == DELIVERED


def report(workspace, event, session, /, **payload):
    """Calls the hook as an agent on the host would."""
    harness, _, name = session.partition(":")
    telling.report(workspace, harness, event, json.dumps(
        {"session_id": name, "hook_event_name": event, "cwd": str(workspace.checkout),
         **payload}).encode())


def kill_daemon(workspace):
    """Whatever supervises it starts another."""
    os.kill(wait_until(lambda: daemon_pid(workspace), "a daemon", 60), signal.SIGKILL)
