import { useMemo } from "preact/hooks";
import type { SessionPage } from "../../api/types";
import { isQueueOf, QUEUE_HARNESS, waitingIn } from "../../model/attention";
import { conversationOf } from "../../model/conversation";
import type { Machine } from "../../model/machine";
import { isPending } from "../../model/sent";
import { tierLimit } from "../../model/words";
import { send } from "../../signing/commands";
import { overview, useMachine } from "../../state/board";
import { useCell } from "../../state/cell";
import { useHistory } from "../../state/history";
import { useAction } from "../../ui/action";
import { Button } from "../../ui/button";
import { Screen } from "../../ui/layout";
import { Empty, Loading, Problem } from "../../ui/notices";
import { AttentionCards } from "../attention-card";
import { Composer } from "../composer";
import { Entries } from "./entries";
import { SessionHeader } from "./header";
import { Scroller } from "./scroller";

function Reply({ sessionRef, machine, onSent }: { sessionRef: string; machine?: Machine; onSent: () => void }) {
  if (!machine) {
    return (
      <p class="hint">
        To send messages, <a href="#/machines">pair this session's machine</a>.
      </p>
    );
  }
  return (
    <>
      {!machine.isOnline && (
        <p class="hint">{machine.name} is offline. A message waits until it is back, or expires.</p>
      )}
      <Composer
        draftKey={sessionRef}
        label="Message"
        takesFiles={machine.takesPromptFiles}
        onSend={({ text, files }) => send(machine, sessionRef, { kind: "prompt", text }, { files }).then(onSent)}
      />
    </>
  );
}

interface Props {
  sessionRef: string;
  page: SessionPage;
  history: ReturnType<typeof useHistory>;
}

function Conversation({ sessionRef, page, history }: Props) {
  const { session } = page;
  const harness = sessionRef.slice(0, sessionRef.indexOf(":"));
  const { entries, sent } = useMemo(() => conversationOf(harness, page), [harness, page]);
  const machine = useMachine(session?.machine_id ?? sent[0]?.machine);
  const listed = useCell(overview).data?.sessions ?? [];
  const waiting = session ? waitingIn([session, ...listed.filter((queue) => isQueueOf(session, queue))]) : [];
  const older = useAction();
  const isQueue = harness === QUEUE_HARNESS;
  const limit = session && !isQueue && tierLimit(String(session.tier));
  return (
    <div class="session">
      <SessionHeader harness={harness} session={session} machine={machine} sent={sent} isWaiting={waiting.length > 0} />
      <Scroller oldest={page.events[0]?.id} jumpsAt={sent.at(-1)?.key}>
        {page.more && (
          <Button isBusy={older.isBusy} onClick={() => older.run(history.showOlder)}>
            Show earlier
          </Button>
        )}
        {limit && (
          <p class="remark">
            <span>
              {limit} To see more, run <code>garth connect</code> there with <code>--tier 2</code>.
            </span>
          </p>
        )}
        <Entries entries={entries} sent={sent} session={session} isWaiting={waiting.length > 0} />
        <AttentionCards waiting={waiting} />
        <Problem error={history.error} retry={history.refresh} />
      </Scroller>
      {!isQueue && (
        <footer class="column">
          {session || sent.some(isPending) ? (
            <Reply sessionRef={sessionRef} machine={machine} onSent={history.refresh} />
          ) : (
            <p class="hint">
              It never began. <a href="#/start">Start another</a>.
            </p>
          )}
        </footer>
      )}
    </div>
  );
}

export function SessionScreen({ sessionRef }: { sessionRef: string }) {
  const history = useHistory(sessionRef);
  if (history.data) return <Conversation sessionRef={sessionRef} page={history.data} history={history} />;
  if (history.data === undefined && !history.error) return <Loading />;
  return (
    <Screen title="Session">
      <Problem error={history.error} retry={history.refresh} />
      <Empty icon="search" title={history.error ? "It can't be loaded" : "The board has no such session"}>
        <p>
          {!history.error && "It may have been forgotten, or be another account's. "}
          <a href="#/">See all sessions</a>.
        </p>
      </Empty>
    </Screen>
  );
}
