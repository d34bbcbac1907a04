"""What the tests of sinks, hooks and the daemon share."""

import json

from harness.waiting import wait_until

PATIENCE = 60


def calls_in(events):
    return [event["data"]["call_id"] for event in events if event["type"] == "tool.started"]


def sink_row(workspace, **wanted):
    """The first sink's row, once it has these values."""
    return wait_until(lambda: [row for row in workspace.garth_json("sink", "ls")[:1]
                               if wanted.items() <= row.items()], f"a sink with {wanted}",
                      PATIENCE)[0]


def daemon_pid(workspace):
    return workspace.garth_json("daemon", "status")[0]["pid"]


class FileSink:
    def __init__(self, workspace, *more, tier=1):
        self.path = workspace.home / "events.jsonl"
        workspace.garth("sink", "add", f"file:{self.path}", "--tier", str(tier), *more)

    def events(self):
        text = self.path.read_text() if self.path.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def calls_up_to(self, last):
        wait_until(lambda: last in calls_in(self.events()), f"the call {last}", PATIENCE)
        return calls_in(self.events())
