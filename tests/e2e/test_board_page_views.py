"""What the board's page shows of events that were sent with a token that it made."""

import hashlib
import itertools
import json
import re

import pytest

from harness.board import event
from harness.board_page import enrol
from harness.browser import DESKTOP
from harness.origin import Origin
from harness.waiting import wait_until

MARKUP = '<img src=/seen onerror="alert(1)"><script>alert(2)</script> [link](https://bad.test)'
FOCUSED = "document.activeElement.ariaLabel ?? document.activeElement.innerText"


class Sender:
    def __init__(self, board, device):
        device.follow("Settings")
        device.fill("New token for sending events", "Sender")
        device.press("Create the token")
        self.token = device.page.locator("main .copyable code").innerText()
        device.follow("Sessions")
        self._board = board
        self._numbers = itertools.count(1)

    def send(self, name, *events, **facts):
        """Each event is a type, or a type and its data."""
        pairs = [(one, {}) if isinstance(one, str) else one for one in events]
        batch = [event(kind, f"codex:{name}", next(self._numbers), tier=3,
                       about={"title": name, **facts}, **data) for kind, data in pairs]
        for at in range(0, len(batch), 50):
            self._board.send(self.token, *batch[at:at + 50]).expect(202)


@pytest.fixture
def sender(local_board, phone):
    return Sender(local_board, phone)


def turn(user, assistant, *steps, **ending):
    return ["turn.started", *steps, ("turn.ended", {"reason": "stop", **ending}),
            ("turn.transcript", {"turn": 0, "user": user, "assistant": assistant})]


def await_groups(device, **expected):
    def groups():
        return device.page.evaluate("""Object.fromEntries(
            [...document.querySelectorAll(".group")].map((group) => [
              group.ariaLabel.replace(" ", "_"),
              [...group.querySelectorAll(".title")].map((title) => title.textContent).sort()]))""")
    wait_until(lambda: groups() == expected, f"the groups {expected}", 30)


def test_what_an_agent_wrote_stays_text(phone, sender):
    call = {"tool": "Bash", "call_id": "c", "input": {MARKUP: MARKUP}}
    asked = "rm -rf /\u202e\u200b\U000e0041\u00a0\x1b[2K"
    digest = hashlib.sha256(f"ab\n{asked}".encode()).hexdigest()
    vnode = {"type": "img", "props": {"src": "/seen"}}
    sender.send("hostile", *turn(
        MARKUP, f"# {MARKUP}\n- **{MARKUP}**\n```\n{MARKUP}\n```",
        ("tool.ended", {**call, "ok": False, "error": MARKUP, "output": vnode}),
        ("tool.ended", {**call, "ok": True}),
        ("garth.observed", {"call_id": "c", "programs": [MARKUP, vnode], "hosts": vnode}),
        ("files.changed", {"paths": [MARKUP]})),
        ("attention.needed", {"attention_id": f"garth-{digest}", "kind": "permission",
                              "garth_text": asked, "garth_salt": "ab", "garth_note": MARKUP}),
        title=MARKUP, machine="<b>", branch=MARKUP, url="javascript:alert(3)")

    phone.follow(MARKUP)
    phone.page.getByText("Bash").click()
    phone.press("Details")

    phone.see("rm -rf /U+202EU+200BU+E0041U+00A0U+001B[2K")
    phone.see("javascript:alert(3)")
    for part in ("Input", "Error", "Observed by garth"):
        assert MARKUP in phone.find("region", part).innerText()
    assert phone.page.locator(".prose").innerText().count(MARKUP) == 3
    assert phone.page.locator("main :is(img, script, b, a:not([href^='#/']))").count() == 0

    # The policy is there, and would have been heard.
    with pytest.raises(RuntimeError, match="TrustedHTML"):
        phone.page.evaluate("document.body.innerHTML = '<b>'")
    assert phone.faults()
    phone.page.clearConsoleMessages()


def test_sessions_are_grouped_live_and_can_be_searched_and_filtered(phone, sender):
    question = ("attention.needed", {"attention_id": "q", "kind": "question", "message": "Which?"})
    sender.send("asking", "turn.started", question, machine="left", account_id="work")
    sender.send("busy", "turn.started", machine="right", launched_by="codex:asking")
    sender.send("behind", *turn("Build", "It builds.", background=2), machine="right")
    sender.send("over", *turn("Count", "One walrus."), machine="left")
    await_groups(phone, Needs_you=["asking"], Working=["behind", "busy"], Done=["over"])
    wait_until(lambda: phone.page.title() == "(1) garth", "the count in the title")

    phone.fill("Search sessions", "WALRUS")
    await_groups(phone, Done=["over"])
    sender.send("busy", *turn("And you?", "Two walruses.")[1:])
    await_groups(phone, Done=["busy", "over"])
    phone.fill("Search sessions", "narwhal")
    phone.press("Show all sessions")

    phone.press("Filters")
    for label, choice, groups in [("Machine", "right", {"Working": ["behind"], "Done": ["busy"]}),
                                  ("Account", "work", {"Needs_you": ["asking"]}),
                                  ("Launched by", "asking", {"Done": ["busy"]})]:
        phone.find("combobox", label).selectOption(choice)
        await_groups(phone, **groups)
        phone.find("combobox", label).selectOption("Any")

    phone.follow("over")
    phone.press("Details")
    phone.press("Forget this session")
    phone.press("Yes, forget it")
    await_groups(phone, Needs_you=["asking"], Working=["behind"], Done=["busy"])


def test_a_long_conversation_opens_at_its_end_and_goes_back_to_its_start(phone, sender):
    count = 200
    sender.send("long", *(one for n in range(count) for one in turn(f"Ask {n}", f"Say {n}")))
    phone.follow("long")
    last = phone.page.getByText(f"Say {count - 1}").boundingBox()
    assert 0 < last["y"] < phone.page.viewportSize()["height"] and "Ask 0" not in phone.text()
    phone.press("Show earlier")
    phone.see("Ask 0")
    assert re.findall(r"(?:Ask|Say) (\d+)", phone.text()) == [str(n // 2) for n in range(2 * count)]


def test_it_works_by_keyboard_alone(local_board, new_device):
    desktop = new_device(**DESKTOP)
    keyboard = desktop.page.keyboard()

    def tab_to(name):
        for _ in range(30):
            keyboard.press("Tab")
            if desktop.page.evaluate(FOCUSED).startswith(name):
                return keyboard.press("Enter")
        raise AssertionError(f"Tab never reached {name}")
    desktop.page.goto(local_board.first_link)
    desktop.see("Your name")
    keyboard.press("Tab")
    keyboard.type("Ada\n")
    desktop.see("No sessions yet")
    sender = Sender(local_board, desktop)
    call = {"tool": "Bash", "call_id": "c", "ok": True, "input": "make", "output": "All built."}
    sender.send("first", *turn("Build", "Done.", ("tool.ended", call)))
    sender.send("second", "turn.started")

    keyboard.press("/")
    keyboard.type("fir")
    await_groups(desktop, Done=["first"])
    keyboard.press("ArrowDown")
    keyboard.press("Enter")
    desktop.see("Done.")
    tab_to("Bash")
    desktop.see("All built.")
    tab_to("Settings")
    tab_to("Sign out")
    desktop.see("Sign in to garth")
    tab_to("Sign in with a passkey")
    desktop.see("Owner of this board")


def test_it_says_when_it_is_offline_and_catches_up_by_itself(local_board, phone, sender):
    sender.send("before", "turn.started")
    await_groups(phone, Working=["before"])
    assert "Offline" not in phone.text()

    local_board.kill()
    phone.see("Offline. This may be out of date.")
    await_groups(phone, Working=["before"])
    phone.context.setOffline(True)
    local_board.start()
    sender.send("meanwhile", "turn.started")
    phone.context.setOffline(False)

    await_groups(phone, Working=["before", "meanwhile"])
    assert "Offline" not in phone.text()


def test_an_invited_person_has_an_account_of_their_own(local_board, phone, new_device, sender):
    sender.send("private", "turn.started")
    phone.follow("Settings")
    phone.press("Invite a person")
    guest = new_device()
    enrol(guest, phone.page.getByText("/#/join/").innerText(), "Tablet", "Grace")
    guest.see("No sessions yet")
    for device, text in [(guest, "The board has no such session"), (phone, "Working…")]:
        device.page.goto(f"{local_board.url}/#/session/codex%3Aprivate")
        device.see(text)

    phone.page.goto(f"{local_board.url}/#/settings")
    phone.press("Revoke Sender")
    phone.press("Yes, revoke it")
    phone.find("button", "Revoke Sender").waitFor(state="detached")
    local_board.send(sender.token, event("session.ended", "codex:private", 2)).expect(401)


# The browser's own push service is a remote one, so the subscription names a scripted one.
SUBSCRIBING = """PushManager.prototype.subscribe = async () => {
  const pair = await crypto.subtle.generateKey({ name: "ECDH", namedCurve: "P-256" }, true,
                                               ["deriveBits"]);
  const text = (bytes) => new Uint8Array(bytes).toBase64({ alphabet: "base64url", omitPadding: 1 });
  const keys = { p256dh: text(await crypto.subtle.exportKey("raw", pair.publicKey)),
                 auth: text(crypto.getRandomValues(new Uint8Array(16))) };
  return { toJSON: () => ({ endpoint: "http://ENDPOINT/push", keys }) };
}; 0"""
NOTIFICATIONS = """navigator.serviceWorker.ready.then((worker) => worker.getNotifications())
    .then((all) => all.map(({ title, body, data }) => [title, body, data]))"""


def test_notifications_are_set_up_tested_and_shown(local_board, phone):
    phone.context.grantPermissions(["notifications"])
    phone.follow("Settings")
    with Origin() as service:
        phone.page.evaluate(SUBSCRIBING.replace("ENDPOINT", service.endpoint))
        phone.press("Notify this device")
        phone.see(service.endpoint)
        phone.fill("Webhook, such as an ntfy topic", f"http://{service.endpoint}/topic")
        phone.press("Add the webhook")
        phone.see(re.compile("^Webhook$"))
        phone.press("Send a test")
        wait_until(lambda: {each.target for each in service.requests} == {"/push", "/topic"},
                   "both to be notified", 30)

    push = {"title": "Needs you", "body": MARKUP, "url": "/#/session/codex%3Aone", "tag": "one"}
    phone.devtools.send("ServiceWorker.enable")
    phone.devtools.send("ServiceWorker.deliverPushMessage", origin=local_board.url,
                        registrationId="0", data=json.dumps(push))
    shown = wait_until(lambda: phone.page.evaluate(NOTIFICATIONS), "a notification", 30)
    assert shown == [[push["title"], MARKUP, push["url"]]]
