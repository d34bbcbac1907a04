import type { SessionList as Listing, Session, State } from "../api/types";
import { readAttention } from "../model/attention";
import { agentName, attentionHeading, counted, lastPart, STATE_NAMES, titleOf } from "../model/words";
import { machines } from "../state/board";
import { useCell } from "../state/cell";
import { route, sessionLink } from "../state/route";
import { isNarrowed, lengthen, NO_FILTER, narrow, search, useFound } from "../state/search";
import { Button } from "../ui/button";
import { Phrases } from "../ui/layout";
import { Empty, Loading, Problem } from "../ui/notices";
import { Time } from "../ui/time";
import { ConnectHint } from "./machines";
import { SessionFilters } from "./session-filters";

const STATES: State[] = ["needs_you", "working", "done"];

function Row({ session, isCurrent }: { session: Session; isCurrent: boolean }) {
  const [attention] = session.attentions;
  return (
    <li>
      <a class={`row ${session.state}`} href={sessionLink(session.ref)} aria-current={isCurrent ? "page" : undefined}>
        <span class={`dot ${session.state}`} />
        <bdi class="title">{titleOf(session)}</bdi>
        <Time at={session.last_at} />
        {attention && <span class="need">{attentionHeading(readAttention(session.harness, attention))}</span>}
        <Phrases
          of={[
            session.machine,
            session.cwd && lastPart(session.cwd),
            agentName(session.harness),
            !!session.background && counted(session.background, "background task"),
          ]}
        />
      </a>
    </li>
  );
}

function Groups({ listing }: { listing: Listing }) {
  const { subject } = useCell(route);
  return (
    <>
      {STATES.map((state) => {
        const sessions = listing.sessions.filter((session) => session.state === state);
        return sessions.length === 0 ? null : (
          <section key={state} class="group" aria-label={STATE_NAMES[state]}>
            <h2>
              {STATE_NAMES[state]} <span class="count">{String(listing.counts[state])}</span>
            </h2>
            <ul>
              {sessions.map((session) => (
                <Row key={session.ref} session={session} isCurrent={session.ref === subject} />
              ))}
            </ul>
          </section>
        );
      })}
      {listing.more && <Button onClick={lengthen}>Show more</Button>}
    </>
  );
}

function Nothing() {
  const hasMachine = !!useCell(machines).data?.length;
  if (isNarrowed(useCell(search).filter)) {
    return (
      <Empty icon="search" title="No session matches">
        <Button onClick={() => narrow(NO_FILTER)}>Show all sessions</Button>
      </Empty>
    );
  }
  return (
    <Empty icon="list" title="No sessions yet">
      {hasMachine ? (
        <p>
          <a href="#/start">Start an agent</a>, or run one on your machine. It appears here as it begins.
        </p>
      ) : (
        <ConnectHint />
      )}
    </Empty>
  );
}

function stepWithArrows(event: KeyboardEvent): void {
  const step = event.key === "ArrowDown" ? 1 : event.key === "ArrowUp" ? -1 : 0;
  const stops = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>("[type=search], a.row")];
  const at = stops.indexOf(event.target as HTMLElement);
  if (step === 0 || at < 0) return;
  event.preventDefault();
  stops[at + step]?.focus();
}

export function SessionList() {
  const { data, error, refresh } = useFound();
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only moves the focus among the links inside.
    <div class="session-list" onKeyDown={stepWithArrows}>
      <header>
        <h1>Sessions</h1>
        <SessionFilters found={data?.sessions ?? []} />
      </header>
      <div class="groups">
        <Problem error={error} retry={refresh} />
        {!data && !error && <Loading />}
        {data && (data.sessions.length > 0 ? <Groups listing={data} /> : <Nothing />)}
      </div>
    </div>
  );
}
