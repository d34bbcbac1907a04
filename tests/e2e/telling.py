"""Calling garth's hook as an agent would, and reading the events that come of it."""

import json
import subprocess
import uuid

from harness.programs import GARTH


def state_of(workspace):
    return workspace.home / ".local/state/garth"


def report(workspace, harness, event, payload, env={}):
    """`payload` is bytes."""
    if not (state_of(workspace) / "sessions/environment").exists():
        workspace.garth("hooks", "install")  # Which tells the daemon of the person's home.
    command = [GARTH.with_name("garth-helper"), "report", state_of(workspace), harness, event]
    subprocess.run(command, input=payload, env={**workspace.env, **env}, check=True, timeout=30,
                   stdout=subprocess.DEVNULL)


def tail(workspace, *options, tier=3):
    output = workspace.garth("tail", "--all", "--tier", str(tier), *options).stdout
    return [json.loads(line) for line in output.splitlines()]


def data_of(events, kind):
    return [event["data"] for event in events if event["type"] == kind]


def stored(workspace):
    """Every byte that garth keeps of sessions."""
    return b"".join(file.read_bytes() for file in (state_of(workspace) / "sessions").iterdir()
                    if file.is_file())


def record(role, text, **more):
    """A line of Claude Code's transcript."""
    return json.dumps({"type": role, "message": {"content": text}, **more}) + "\n"


class Session:
    """One of Claude Code's, on the host unless `box` names a checkout."""

    def __init__(self, workspace, *, box=None, env={}, folder=".claude", **fields):
        self.workspace, self.box, self.env = workspace, box, env
        self.id = fields.get("session_id", str(uuid.uuid4()))
        self.transcript = workspace.home / folder / f"projects/project/{self.id}.jsonl"
        self.fields = {"session_id": self.id, "transcript_path": str(self.transcript),
                       "cwd": str(box or workspace.checkout), **fields}

    def tell(self, event, **fields):
        payload = json.dumps({"hook_event_name": event, **self.fields, **fields})
        if self.box:
            self.workspace.run("garth", "hook", "claude", stdin=payload, cwd=self.box, env=self.env)
        else:
            report(self.workspace, "claude-code", event, payload.encode(), self.env)
        return self

    def events(self, *options, tier=3):
        return [event for event in tail(self.workspace, *options, tier=tier)
                if event["session"]["id"] == self.id]

    def facts(self, *options):
        return self.events(*options, tier=0)[-1]["session"]
