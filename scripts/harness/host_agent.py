"""Calls garth's hook as a session of Claude Code on the host does, and finds the daemon."""

import contextlib
import json
import uuid
from pathlib import Path
from typing import Any

from harness.programs import GARTH
from harness.workspace import Result, Workspace

HELPER = GARTH.with_name("garth-helper")


def state_of(workspace: Workspace) -> Path:
    return workspace.home / ".local/state/garth"


def _parents_by_daemon(workspace: Workspace) -> dict[int, int]:
    """The person's daemons that were started on demand, each with its parent."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words = (folder / "cmdline").read_text(errors="replace").split("\0")
            if words[1:4] == ["daemon", "--for", str(state_of(workspace))]:
                status = (folder / "stat").read_text().rpartition(")")[2]
                found[int(folder.name)] = int(status.split()[1])
    return found


def daemons_of(workspace: Workspace) -> list[int]:
    return list(_parents_by_daemon(workspace))


def supervisors_of(workspace: Workspace) -> list[int]:
    return [parent for parent in _parents_by_daemon(workspace).values() if parent > 1]


class HostAgent:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.id = str(uuid.uuid4())
        self.session = f"claude-code:{self.id}"

    def hook(self, event: str) -> list[str]:
        return [str(HELPER), "report", str(state_of(self.workspace)), "claude-code", event]

    def payload(self, event: str, **fields: Any) -> str:
        return json.dumps({"session_id": self.id, "cwd": str(self.workspace.checkout),
                           "hook_event_name": event, **fields})

    def say(self, event: str, **fields: Any) -> Result:
        return self.workspace.host(*self.hook(event), stdin=self.payload(event, **fields))

    def call(self, *call_ids: str, command: str = "true") -> None:
        """Each makes one tool.started."""
        for call_id in call_ids:
            self.say("PreToolUse", tool_name="Bash", tool_use_id=call_id,
                     tool_input={"command": command})
