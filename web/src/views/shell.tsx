// The frame of a signed-in page: one pane on a phone, and the list beside it on a wide screen.

import type { ComponentChildren } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { isOffline, reconnect } from "../api/live";
import type { Account } from "../api/types";
import { overview } from "../state/board";
import { Cell, useCell } from "../state/cell";
import { type Route, route } from "../state/route";
import { Icon, type IconName } from "../ui/icon";
import { Screen } from "../ui/layout";
import { Problem } from "../ui/notices";
import { Inbox } from "./inbox";
import { Machines } from "./machines";
import { Pair } from "./pair";
import { SessionScreen } from "./session/screen";
import { SessionList } from "./session-list";
import { Settings } from "./settings/screen";
import { Start } from "./start";

const wideScreen = matchMedia("(min-width: 60rem)");
const isWide = new Cell(wideScreen.matches);
wideScreen.addEventListener("change", () => isWide.set(wideScreen.matches));

const TABS: { screens: string[]; name: string; icon: IconName }[] = [
  { screens: ["", "session"], name: "Sessions", icon: "list" },
  { screens: ["inbox"], name: "Inbox", icon: "inbox" },
  { screens: ["start"], name: "Start", icon: "plus" },
  { screens: ["machines", "pair"], name: "Machines", icon: "machine" },
  { screens: ["settings"], name: "Settings", icon: "settings" },
];

function Tabs({ screen }: { screen: string }) {
  const waiting = useCell(overview).data?.counts.needs_you ?? 0;
  useEffect(() => {
    document.title = waiting > 0 ? `(${waiting}) garth` : "garth";
    return () => {
      document.title = "garth";
    };
  }, [waiting]);
  return (
    <nav class="tabs" aria-label="Main">
      <img src="/icon.svg" alt="garth" width="34" height="34" />
      {TABS.map(({ screens, name, icon }) => (
        <a key={name} href={`#/${screens[0]}`} aria-current={screens.includes(screen) ? "page" : undefined}>
          <Icon name={icon} />
          {name}
          {icon === "inbox" && waiting > 0 && <span class="badge">{waiting > 99 ? "99+" : waiting}</span>}
        </a>
      ))}
    </nav>
  );
}

function Announcer() {
  const waiting = useCell(overview).data?.counts.needs_you ?? 0;
  return (
    <p class="unseen" role="status">
      {waiting > 0 && (waiting === 1 ? "One session needs you" : `${waiting} sessions need you`)}
    </p>
  );
}

function OfflineBanner() {
  return (
    <div class="offline" role="status">
      {useCell(isOffline) && (
        <p>
          <strong>Offline.</strong> This may be out of date. Check your connection, and that the board is running.{" "}
          <button type="button" class="link" onClick={reconnect}>
            Retry now
          </button>
        </p>
      )}
    </div>
  );
}

/** One odd event must not take the whole page with it. */
function Contained({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary();
  if (!error) return <>{children}</>;
  return (
    <Screen title="This can't be shown">
      <Problem error={error} retry={retry} />
      <a href="#/">Back to the sessions</a>
    </Screen>
  );
}

function screenFor({ screen, subject }: Route, account: Account) {
  switch (screen) {
    case "session":
      return <SessionScreen sessionRef={subject} />;
    case "inbox":
      return <Inbox />;
    case "start":
      return <Start />;
    case "machines":
      return <Machines />;
    case "pair":
      return <Pair code={subject} />;
    case "settings":
      return <Settings account={account} />;
    default:
      return undefined;
  }
}

export function Shell({ account }: { account: Account }) {
  const place = useCell(route);
  const hasSidebar = useCell(isWide);
  const main = useRef<HTMLElement>(null);
  const first = useRef(place);
  // As after a real page load, the keyboard and a screen reader go on from the new screen's top.
  useLayoutEffect(() => {
    if (place !== first.current) main.current?.focus();
  }, [place]);

  return (
    <div class="shell" data-screen={place.screen}>
      <button type="button" class="skip button" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <OfflineBanner />
      <Tabs screen={place.screen} />
      {hasSidebar && (
        <aside aria-label="Sessions">
          <SessionList />
        </aside>
      )}
      <main ref={main} tabIndex={-1}>
        <Contained key={`${place.screen}/${place.subject}`}>
          {screenFor(place, account) ?? (hasSidebar ? <Inbox /> : <SessionList />)}
        </Contained>
      </main>
      <Announcer />
    </div>
  );
}
