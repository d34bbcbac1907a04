"""Debian's Chromium, driven by Playwright, with a virtual authenticator for passkeys."""

import base64
import json
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.programs import BUILD

PLAYWRIGHT = BUILD / "agents/playwright/node_modules/playwright-core"
Options = dict[str, Any]
PHONE: Options = {"viewport": {"width": 390, "height": 780}, "isMobile": True, "hasTouch": True}
DESKTOP: Options = {"viewport": {"width": 1280, "height": 780}, "isMobile": False,
                    "hasTouch": False}
PATIENCE_MS = 60_000


class Remote:
    """One of Playwright's objects, by its JavaScript names. Keywords make a call's options."""

    def __init__(self, browser: "Browser", number: int) -> None:
        self._browser = browser
        self._number = number

    def __getattr__(self, member: str) -> Callable[..., Any]:
        def call(*args: Any, **options: Any) -> Any:
            return self._browser.call(self, member, [*args, options] if options else list(args))
        return call


class Browser:
    def __init__(self) -> None:
        self._driver = subprocess.Popen(["node", Path(__file__).with_suffix(".mjs"), PLAYWRIGHT],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.chromium = Remote(self, 0)

    def call(self, target: Remote, member: str, args: list[Any]) -> Any:
        assert self._driver.stdin and self._driver.stdout
        print(json.dumps({"target": target, "member": member, "args": args}, default=_encode),
              file=self._driver.stdin, flush=True)
        answer = json.loads(self._driver.stdout.readline(), object_hook=self._decode)
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer["result"]

    def _decode(self, value: dict[str, Any]) -> Any:
        if "$bytes" in value:
            return base64.b64decode(value["$bytes"])
        return Remote(self, value["$object"]) if "$object" in value else value

    def close(self) -> None:
        self._driver.communicate(timeout=30)


def _encode(value: Any) -> Any:
    if isinstance(value, Remote):
        return {"$object": value._number}
    return {"$pattern": value.pattern} if isinstance(value, re.Pattern) else str(value)


class Device:
    """A browser profile with one page, and an authenticator whose owner approves every prompt."""

    def __init__(self, browser: Browser, **options: Any) -> None:
        self.context = browser.chromium.newContext(**{**PHONE, **options})
        self.context.setDefaultTimeout(PATIENCE_MS)
        self.page = self.context.newPage()
        self.devtools = self.context.newCDPSession(self.page)
        self.devtools.send("WebAuthn.enable")
        self.authenticator = self.devtools.send("WebAuthn.addVirtualAuthenticator", options={
            "protocol": "ctap2", "transport": "internal", "hasResidentKey": True,
            "hasUserVerification": True, "isUserVerified": True})

    def passkeys(self) -> list[dict[str, Any]]:
        held = self.devtools.send("WebAuthn.getCredentials", self.authenticator)
        return list(held["credentials"])

    def passkey_uses(self) -> int:
        return sum(passkey["signCount"] for passkey in self.passkeys())

    def find(self, role: str, name: str | re.Pattern[str]) -> Any:
        return self.page.getByRole(role, name=name, exact=True)

    def press(self, name: str) -> None:
        self.find("button", name).click()

    def follow(self, name: str) -> None:
        self.page.getByRole("link", name=name).first().click()

    def fill(self, label: str, text: str) -> None:
        self.page.getByLabel(label, exact=True).fill(text)

    def see(self, text: str | re.Pattern[str]) -> None:
        try:
            self.page.getByText(text).filter(visible=True).first().waitFor()
        except RuntimeError:
            raise AssertionError(f"{text!r} never appeared in:\n{self.text()}") from None

    def text(self) -> str:
        return str(self.page.locator("body").innerText())

    def faults(self) -> list[str]:
        """Uncaught errors, and what the content security policy stopped."""
        logged = [message.text() for message in self.page.consoleMessages()]
        return [*self.page.pageErrors(),
                *(line for line in logged if re.search("Content.Security.Policy|Trusted", line))]

    def close(self) -> None:
        self.context.close()
