"""The board's page in Chromium, steering the real Claude Code through a real daemon."""

import re

from delivering import Pausing
from granting import scopes
from harness.board_page import pair, send, start
from harness.claude import made_up_api_key, set_up_claude
from harness.origin import Response
from harness.scripted_model import HOST
from surroundings import write

BLOCKED = "rates.test"


def test_an_agent_is_started_watched_approved_and_given_a_file(
        workspace, local_board, phone, serve, model, model_api):
    rates = serve(BLOCKED, lambda _: Response(b"The rate is 1.07."))
    set_up_claude(workspace, model_api, made_up_api_key())
    workspace.write_config(workspace.config.read_text().replace(
        "[network]", f'[network]\nprivate = ["{BLOCKED}"]'))
    phone.see("garth connect")

    shown = pair(phone, local_board, workspace, "--tier", "3", "--mode", "inherit")
    assert all(word in shown for word in ("127.0.0.1", "inherit", str(workspace.checkout)))
    phone.page.evaluate("window.isFirstLoad = true")
    model.command, model.final_text = f"curl -sS https://{BLOCKED}/today", "I have the rate."
    start(phone, "Look up the rate")

    phone.see("Level inherit")
    phone.see(model.command)
    phone.see(f"Let the box of ~/project reach {BLOCKED} until it ends")
    assert rates.connections == 0
    uses = phone.passkey_uses()
    phone.press("Allow")

    phone.see("I have the rate.")
    assert "The rate is 1.07." in model.heard() and scopes(workspace) == [(BLOCKED, "box")]
    phone.page.getByText(f"reached {BLOCKED}").click()
    assert f"GET {BLOCKED}/today 200" in phone.find("region", "Observed by garth").innerText()
    assert "The rate is 1.07." in phone.find("region", "Output").innerText()

    model.command, model.final_text = "cat .sessionpipe/files/*/*/*", "I have read your note."
    send(phone, "Now read this", write(workspace.home / ".note.txt", "Mind the walrus."))

    phone.see("I have read your note.")
    assert "Mind the walrus." in model.heard()
    phone.page.getByText("Delivered").nth(1).waitFor()
    conversation = phone.find("log", "Conversation").innerText()
    said = ["Look up the rate", "I have the rate.", "Now read this", "I have read your note."]
    assert re.findall("|".join(said), conversation) == said
    assert phone.passkey_uses() == uses and phone.page.evaluate("window.isFirstLoad")


def test_a_prompt_is_denied_with_a_note_and_a_turn_is_cancelled(
        workspace, local_board, phone, serve, model):
    pausing = Pausing(model)
    set_up_claude(workspace, serve(HOST, pausing, port=0), made_up_api_key())
    pair(phone, local_board, workspace, "--tier", "2", "--mode", "auto")
    model.command = "python3 -c 'open(\"made\", \"w\")'"
    phone.follow("Start")
    phone.find("combobox", "Level").selectOption("edits")
    phone.fill("Model", "claude-scripted")
    start(phone, "Make a file")

    phone.see("Level edits")
    phone.see("Wants to use Bash")
    phone.fill("Note to the agent", "Ask the walrus first.")
    phone.press("Deny")
    phone.see(model.final_text)
    assert "Ask the walrus first." in model.heard() and not (workspace.checkout / "made").exists()

    send(phone, "Try again")
    phone.press("Allow")
    phone.page.getByText(model.final_text).nth(1).waitFor()
    assert (workspace.checkout / "made").exists()

    send(phone, "Now ponder")
    pausing.await_pause()
    phone.press("Cancel this turn")
    phone.see("Interrupted")
    pausing.let_go()
