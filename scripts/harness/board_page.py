"""What a person does at the board's page."""

import re
import subprocess
from pathlib import Path

from harness.board import Board
from harness.browser import Device
from harness.workspace import Word, Workspace


def await_printed(process: subprocess.Popen[str], pattern: str) -> str:
    """The first group of the next line on its stderr that matches."""
    assert process.stderr
    printed = ""
    for line in process.stderr:
        if found := re.search(pattern, line):
            return found[1]
        printed += line
    raise AssertionError(f"it ended without printing {pattern}:\n{printed}")


def enrol(device: Device, link: str, key_name: str, name: str | None = None) -> None:
    device.page.goto(link)
    if name:
        device.fill("Your name", name)
    device.fill("Name for this passkey", key_name)
    device.press("Create a passkey")
    device.find("navigation", "Main").waitFor()


def pair(device: Device, board: Board, workspace: Workspace, *options: Word) -> str:
    """Returns what the page showed before it was approved."""
    connecting = workspace.start_garth("connect", board.url, *options)
    device.page.goto(await_printed(connecting, r"(http\S+/pair/\S+)"))
    device.see(await_printed(connecting, r"digits: (\d{6})"))
    shown = device.text()
    device.press("They match: pair")
    assert connecting.wait(60) == 0, connecting.communicate()
    device.see(re.compile("^Online"))
    return shown


def start(device: Device, text: str) -> None:
    device.follow("Start")
    device.fill("What should it do?", text)
    device.press("Start")


def send(device: Device, text: str, *files: Path) -> None:
    device.fill("Message", text)
    device.page.locator("input[type=file]").setInputFiles(list(files))
    device.press("Send")
