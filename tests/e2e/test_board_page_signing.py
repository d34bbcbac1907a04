"""What the board's page signs, and with which key, judged by a real daemon."""

import pytest

from harness.board_page import enrol, pair, start
from harness.browser import DESKTOP
from harness.claude import made_up_api_key, set_up_claude
from hosting import BRACKETS, Client, offer, output, pinned, program

DAY_KEYS = """new Promise((resolve) => {
  indexedDB.open("garth").onsuccess = ({ target }) => {
    const all = target.result.transaction("day-keys").objectStore("day-keys").getAll();
    all.onsuccess = () => resolve(all.result.map(({ key }) => ({ extractable: key.extractable })));
  };
})"""

# Stands for a board that alters what it relays, as the page's address says.
LYING = """
const lies = {
  "?words": (asked) => { asked.garth_text = asked.garth_text.replace("erase", "list"); },
  "?lines": (asked) => {
    const [command, place] = asked.garth_text.split("\\n");
    Object.assign(asked, { garth_salt: `${asked.garth_salt}\\n${command}`, garth_text: place });
  },
  "?salt": (asked) => { delete asked.garth_salt; },
};
const { parse } = JSON;
JSON.parse = (text) => parse(text, (_, value) => {
  if (value?.garth_text) lies[location.search]?.(value);
  return value;
});"""


@pytest.fixture
def client(workspace, local_board, phone):
    """In a box of a paired machine, with the phone at its inbox."""
    offer(workspace, pinned(program(workspace, "tool", BRACKETS)))
    pair(phone, local_board, workspace, "--tier", "2")
    phone.follow("Inbox")
    return Client(workspace)


def deny(client, device):
    execution = client.start("tool")
    device.press("Deny")
    assert "denied" in client.finish(execution)["message"]
    device.see("Nothing needs you")


def test_a_host_command_asks_for_the_passkey_and_the_day_key_does_not(phone, client):
    uses = phone.passkey_uses()
    for _ in range(2):
        deny(client, phone)
        assert phone.passkey_uses() == uses + 1
    assert phone.page.evaluate(DAY_KEYS) == [{"extractable": False}]

    execution = client.start("tool", "two words")
    phone.see("tool 'two words'")
    phone.devtools.send("WebAuthn.setUserVerified", **phone.authenticator, isUserVerified=False)
    phone.press("Allow with passkey")
    phone.see("No passkey answered")
    assert client.status(execution)["approval_id"] == execution["approval_id"]

    phone.devtools.send("WebAuthn.setUserVerified", **phone.authenticator, isUserVerified=True)
    phone.press("Allow with passkey")
    assert output(client.finish(execution)["chunks"]) == "[two words]"


def test_an_approval_whose_id_does_not_match_its_text_cannot_be_allowed(
        local_board, phone, client):
    execution = client.start("tool", "erase")
    phone.page.addInitScript(LYING)
    for lie in ("words", "lines", "salt"):
        phone.page.goto(f"{local_board.url}/?{lie}#/inbox")
        phone.see("This may not be all that is asked")
        phone.find("button", "Deny").waitFor()
        assert phone.page.getByRole("button", name="Allow").count() == 0

    phone.page.goto(f"{local_board.url}/#/inbox")
    phone.press("Allow with passkey")
    assert output(client.finish(execution)["chunks"]) == "[erase]"


def test_the_day_key_is_renewed_when_it_expires_and_goes_at_sign_out(phone, client):
    # The clock is a day behind while the first key is made.
    phone.page.evaluate("window.now = Date.now; Date.now = () => now() - 24 * 3600e3; 0")
    execution = client.start("tool")
    phone.press("Deny")
    phone.see("The command was refused")
    phone.page.evaluate("Date.now = now; 0")
    uses = phone.passkey_uses()
    phone.press("Deny")
    assert "denied" in client.finish(execution)["message"]
    assert (phone.passkey_uses(), len(phone.page.evaluate(DAY_KEYS))) == (uses + 1, 1)

    phone.follow("Settings")
    phone.press("Sign out")
    phone.see("Sign in to garth")
    assert phone.page.evaluate(DAY_KEYS) == []
    assert phone.page.evaluate("fetch('/api/board/sessions').then(({ status }) => status)") == 401

    phone.press("Sign in with a passkey")
    phone.follow("Inbox")
    deny(client, phone)


def test_another_device_signs_once_a_trusted_key_has_vouched_for_it(phone, new_device, client):
    phone.follow("Settings")
    phone.press("Add a phone or another device")
    phone.find("img", "The link as a QR code").waitFor()
    link = phone.page.getByText("/#/join/").innerText()
    laptop = new_device(**DESKTOP)
    enrol(laptop, link, "Laptop")
    laptop.see("not trusted yet")
    execution = client.start("tool", "vouched")
    laptop.follow("Inbox")
    laptop.press("Allow with passkey")
    laptop.see("does not trust this browser's passkey yet")

    laptop.follow("Machines")
    phone.follow("Machines")
    code = laptop.page.getByText("Its code is").locator("code").innerText()
    uses = phone.passkey_uses()
    phone.fill("Code of Laptop", "0000 0000 0000 0000")
    phone.page.getByRole("button", name="Trust Laptop").click()
    phone.see("That is not this key's code")
    assert phone.passkey_uses() == uses and code not in phone.text()
    phone.fill("Code of Laptop", code.upper())
    phone.page.getByRole("button", name="Trust Laptop").click()
    laptop.page.getByText("not trusted yet").waitFor(state="detached")
    laptop.follow("Inbox")
    laptop.press("Allow with passkey")
    assert output(client.finish(execution)["chunks"]) == "[vouched]"

    phone.follow("Settings")
    phone.press("Remove Laptop")
    phone.press("Yes, remove it")
    laptop.see("Sign in to garth")
    laptop.page.goto(link)
    laptop.see("This link has been used")


def test_a_start_outside_a_box_is_confirmed_and_a_refusal_is_shown(
        workspace, local_board, phone, model_api):
    set_up_claude(workspace, model_api, made_up_api_key())
    (workspace.checkout / "open").mkdir()
    workspace.garth("control", "folders", "add", "--unboxed", "open")
    shown = pair(phone, local_board, workspace, "--tier", "2", "--folder", workspace.checkout)
    assert "open outside a box" in shown
    phone.follow("Start")
    phone.find("combobox", "Folder").selectOption(str(workspace.checkout))
    phone.see("Runs in a box")
    phone.fill("Subfolder", "open/absent")
    phone.see("Runs outside a box")
    uses = phone.passkey_uses()
    start(phone, "Look around")

    phone.see("The machine refused it: there is no such folder")
    assert (phone.passkey_uses(), phone.page.evaluate(DAY_KEYS)) == (uses + 1, [])
    assert "Level" not in phone.text()
