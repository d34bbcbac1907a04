"""The board's page in Chromium, with a clock for when it has drawn something."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager

from harness.board import Person
from harness.browser import PATIENCE_MS, Browser, Device

# It runs in the page, so that Playwright's round trips are not counted. A timer that is set in a
# frame's callback fires after that frame has been painted.
CLOCK = """
globalThis.drawn = (selector, text = "") => new Promise((resolve, reject) => {
  const isThere = () =>
    [...document.querySelectorAll(selector)].some((one) => one.textContent.includes(text));
  if (isThere()) reject(new Error(`${selector} ${text} is there already`));
  const observer = new MutationObserver(() => {
    if (!isThere()) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(Date.now())));
  });
  observer.observe(document, { subtree: true, childList: true, characterData: true });
  setTimeout(() => reject(new Error(`${selector} ${text} was never drawn`)), %d);
});
globalThis.awaited = drawn("a.row");
""" % PATIENCE_MS


class Page:
    def __init__(self, device: Device, url: str) -> None:
        self._device = device
        self._url = url

    def load(self) -> float:
        """Milliseconds from the start of navigation to the list of sessions, with a cold cache."""
        self._device.page.goto("about:blank")
        self._device.devtools.send("Network.clearBrowserCache")
        self._device.page.goto(self._url, waitUntil="commit")
        return self._number("awaited.then((at) => at - performance.timeOrigin)")

    def watch_for(self, selector: str, text: str = "") -> None:
        self._device.page.evaluate(
            f"void (awaited = drawn({json.dumps(selector)}, {json.dumps(text)}))")

    def drawn_at_ms(self) -> float:
        return self._number("awaited")

    def _time(self, script: str) -> float:
        return self._number(f"{{ const began = Date.now(); {script}; "
                            "awaited.then((at) => at - began) }")

    def open_first_session(self) -> float:
        self.watch_for(".session")
        return self._time("document.querySelector('a.row').click()")

    def search(self, words: str, title: str) -> float:
        self.watch_for("a.row", title)
        return self._time("const input = document.querySelector('[type=search]'); "
                          f"input.value = {json.dumps(words)}; "
                          "input.dispatchEvent(new Event('input'))")

    def _number(self, script: str) -> float:
        return float(self._device.page.evaluate(script))


@contextmanager
def page_of(person: Person) -> Iterator[Page]:
    with closing(Browser()) as browser, closing(Device(browser)) as device:
        name, _, value = str(person.cookie).partition("=")
        device.context.addCookies([{"name": name, "value": value, "url": person.board.url}])
        device.context.addInitScript(CLOCK)
        yield Page(device, person.board.url)
