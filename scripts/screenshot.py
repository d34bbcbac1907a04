"""Prints the README's picture of the board, from the real Claude Code and a scripted model.

    scripts/isolate python3 scripts/screenshot.py > docs/board.png
"""

import base64
import json
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from harness.authority import Authority
from harness.board import Board
from harness.board_page import enrol, pair, send, start
from harness.browser import DESKTOP, Browser, Device
from harness.claude import made_up_api_key, set_up_claude
from harness.origin import Origin
from harness.scripted_model import HOST, Json, ScriptedModel
from harness.workspace import Workspace

SHOP = {
    "totals.py": "def total(prices, tax):\n    return sum(round(p * (1 + tax)) for p in prices)\n",
    "test_totals.py": "import unittest\nfrom totals import total\n\n"
                      "class Totals(unittest.TestCase):\n    def test_rounds_once(self):\n"
                      "        self.assertEqual(total([102, 102], 0.2), 245)\n"}
FIX = "Fix rounding in totals"
CHECK = "Check this against today's rates"
EDIT = {"file_path": "totals.py", "old_string": "sum(round(p * (1 + tax)) for p in prices)",
        "new_string": "round(sum(prices) * (1 + tax))"}
Call = tuple[str, Json]


def bash(command: str) -> Call:
    return "Bash", {"command": command}


# For each prompt: its project, the model's tool calls, and its reply.
PLAYS: dict[str, tuple[str, list[Call], str]] = {
    "Draft the release notes": ("site", [bash("git log --oneline")], "The draft is ready."),
    "Remove the old flags": ("api", [bash("grep -rc flag .")], "There are none left."),
    "Run the load test": ("importer", [bash("python3 -c 'import time; time.sleep(100)'")], ""),
    FIX: ("shop", [("Read", {"file_path": "totals.py"}), ("Edit", EDIT),
                   bash("python3 -m unittest")],
          "Each line was rounded before it was added, so totals drifted by a cent. `total` now "
          "rounds **once**, at the end, and the test passes."),
    CHECK: ("shop", [bash("curl -sS https://rates.example.test/today")], "")}
HEIGHT = 880
FRAME = """<style>
  body { margin: 0; display: flex; gap: 20px; padding: 1px; }
  img { border-radius: 14px; box-shadow: 0 0 0 1px #8886; }
</style>"""


class Playing(ScriptedModel):
    def _reply(self, body: Json) -> Json:
        message = super()._reply(body)
        history = json.dumps(body["messages"])
        prompt = max(PLAYS, key=history.rfind)
        _, calls, reply = PLAYS[prompt]
        done = history[history.rfind(prompt):].count('"tool_result"')
        block: Json = {"type": "text", "text": reply}
        if body.get("tools") and done < len(calls):
            tool, arguments = calls[done]
            block = {"type": "tool_use", "id": f"toolu_{message['id']}", "name": tool,
                     "input": arguments}
        reason = "tool_use" if "input" in block else "end_turn"
        return {**message, "content": [block], "stop_reason": reason}


def make_projects(workspace: Workspace) -> Path:
    for project in {project for project, _, _ in PLAYS.values()}:
        workspace.new_checkout(f"code/{project}")
    code = workspace.home / "code"
    for name, text in SHOP.items():
        (code / "shop" / name).write_text(text)
    workspace.commit(code / "shop")
    return code


def play(device: Device, order: Path) -> None:
    for prompt, (project, _, reply) in PLAYS.items():
        if prompt == CHECK:
            send(device, prompt, order)
        else:
            device.follow("Start")
            device.fill("Subfolder", project)
            start(device, prompt)
        device.see("Delivered" if reply else "running")
    device.find("button", "Allow").click(trial=True)


def desktop(browser: Browser, width: int, height: int) -> Device:
    return Device(browser, **{**DESKTOP, "viewport": {"width": width, "height": height}})


def side_by_side(browser: Browser, pictures: list[bytes]) -> bytes:
    with closing(desktop(browser, 1532, HEIGHT + 2)) as one:
        one.page.setContent(FRAME + "".join(
            f'<img src="data:image/png;base64,{base64.b64encode(picture).decode()}">'
            for picture in pictures))
        return bytes(one.page.screenshot(omitBackground=True))


def main() -> None:
    output, sys.stdout = sys.stdout.buffer, sys.stderr
    authority = Authority(Path.home() / "authority")
    with ExitStack() as stack:
        api = stack.enter_context(Origin(Playing(), tls=authority.issue(HOST).server_context()))
        board = stack.enter_context(closing(Board()))
        workspace = stack.enter_context(closing(Workspace(authority.certificate)))
        browser = stack.enter_context(closing(Browser()))
        set_up_claude(workspace, api, made_up_api_key())
        order = workspace.home / "order-1042.json"
        order.write_text(json.dumps({"currency": "EUR", "prices": [102, 102]}))

        device = desktop(browser, 1120, HEIGHT)
        enrol(device, board.first_link, "Laptop", "Ada")
        pair(device, board, workspace, "--tier", "3", "--mode", "inherit", "--machine", "laptop",
             "--folder", make_projects(workspace))
        play(device, order)
        device.page.mouse().move(0, 0)
        wide = device.page.screenshot()
        device.page.setViewportSize(width=390, height=HEIGHT)
        device.page.emulateMedia(colorScheme="dark")
        device.find("link", "Back to the sessions").waitFor()
        output.write(side_by_side(browser, [wide, device.page.screenshot()]))


if __name__ == "__main__":
    main()
