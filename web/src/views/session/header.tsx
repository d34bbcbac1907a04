import { useState } from "preact/hooks";
import { post } from "../../api/client";
import type { Session } from "../../api/types";
import { QUEUE_HARNESS } from "../../model/attention";
import { accountLabel, type Machine } from "../../model/machine";
import { isPending, type Sent } from "../../model/sent";
import { agentName, lastPart, levelMeaning, STATE_NAMES, titleOf } from "../../model/words";
import { send } from "../../signing/commands";
import { machines, overview } from "../../state/board";
import { sessionLink } from "../../state/route";
import { NO_FILTER, narrow } from "../../state/search";
import { useAction } from "../../ui/action";
import { Button, Removal } from "../../ui/button";
import { Icon } from "../../ui/icon";
import { Fact, Phrases } from "../../ui/layout";
import { Problem } from "../../ui/notices";
import { Time } from "../../ui/time";

function SessionLink({ to }: { to: string }) {
  const known = overview.value.data?.sessions.find(({ ref }) => ref === to);
  return <a href={sessionLink(to)}>{known ? titleOf(known) : to}</a>;
}

function Details({ session, applied }: { session: Session; applied: Sent["applied"] }) {
  const forget = async () => {
    await post("/forget", { ref: session.ref });
    location.replace("#/");
  };
  const showLaunched = () => {
    narrow({ ...NO_FILTER, launched_by: session.ref });
    location.hash = "#/";
  };
  return (
    <div class="details">
      <dl class="facts">
        <Fact name="Agent">{`${agentName(session.harness)} ${session.short_id}`}</Fact>
        <Fact name="Model">{session.model}</Fact>
        <Fact name="Level">{applied && `${applied.level}. ${levelMeaning(applied.level)}`}</Fact>
        <Fact name="Runs">{session.boxed ? "In a box" : "Outside a box"}</Fact>
        <Fact name="Folder">{session.cwd}</Fact>
        <Fact name="Repository">{session.repo}</Fact>
        <Fact name="Branch">{session.branch}</Fact>
        <Fact name="Account">{session.account_id && accountLabel(machines.value.data, session.account_id)}</Fact>
        <Fact name="Launched by">{session.launched_by && <SessionLink to={session.launched_by} />}</Fact>
        <Fact name="Subagent of">
          {session.parent_id && <SessionLink to={`${session.harness}:${session.parent_id}`} />}
        </Fact>
        <Fact name="Link">
          {session.url?.startsWith("https://") ? (
            <a href={session.url} target="_blank" rel="noopener noreferrer">
              {session.url}
            </a>
          ) : (
            session.url
          )}
        </Fact>
        <Fact name="Started">
          <Time at={session.started_at} as="clock" />
        </Fact>
        <Fact name="Tier">{String(session.tier)}</Fact>
      </dl>
      <div class="item">
        <Button look="quiet" onClick={showLaunched}>
          Sessions that it launched
        </Button>
        <Removal
          verb="Forget"
          subject="this session"
          consequence="The board erases all that it holds of this session. The machine keeps its own copy."
          remove={forget}
        />
      </div>
    </div>
  );
}

interface Props {
  harness: string;
  session: Session | null;
  machine?: Machine;
  sent: Sent[];
  isWaiting: boolean;
}

export function SessionHeader({ harness, session, machine, sent, isWaiting }: Props) {
  const [showsDetails, setShowsDetails] = useState(false);
  const cancel = useAction();
  const state = isWaiting ? "needs_you" : (session?.state ?? "done");
  const status = (
    <span class={`status ${state}`} role="status">
      <span class={`dot ${state}`} />
      {session ? STATE_NAMES[state] : sent.some(isPending) ? "Starting" : "Not started"}
    </span>
  );
  return (
    <header class="session-header">
      <div class="bar">
        <a class="button quiet bare back" href="#/" aria-label="Back to the sessions">
          <Icon name="back" />
        </a>
        <div class="naming">
          <h1>{session ? titleOf(session) : `New ${agentName(harness)} session`}</h1>
          <Phrases
            of={[status, session?.machine ?? machine?.name, session?.cwd && lastPart(session.cwd), session?.branch]}
          />
        </div>
        {session && machine && state !== "done" && harness !== QUEUE_HARNESS && (
          <Button
            look="quiet"
            icon="stop"
            label="Cancel this turn"
            isBusy={cancel.isBusy}
            onClick={() => cancel.run(() => send(machine, session.ref, { kind: "cancel" }))}
          >
            <span class="roomy">Cancel</span>
          </Button>
        )}
        {session && (
          <Button
            look="quiet"
            icon="info"
            label="Details"
            isExpanded={showsDetails}
            onClick={() => setShowsDetails(!showsDetails)}
          />
        )}
      </div>
      <Problem error={cancel.error} />
      {session && showsDetails && <Details session={session} applied={sent.find((one) => one.applied)?.applied} />}
    </header>
  );
}
