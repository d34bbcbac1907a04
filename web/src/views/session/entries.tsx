import { useState } from "preact/hooks";
import type { Session } from "../../api/types";
import type { Entry } from "../../model/conversation";
import { fateOf, hasFailed, type Sent } from "../../model/sent";
import type { Ask, Remark, Turn } from "../../model/turns";
import { attentionHeading, counted, duration, fileSize } from "../../model/words";
import { sessionLink } from "../../state/route";
import { Exact } from "../../ui/exact";
import { Icon } from "../../ui/icon";
import { Phrases } from "../../ui/layout";
import { Prose } from "../../ui/prose";
import { Time } from "../../ui/time";
import { ToolCall } from "./tool-call";

const STEPS_SHOWN = 6;

interface Context {
  session: Session | null;
  sent: Sent[];
  isWaiting: boolean;
}

function Message({ text, at, sent, isInjected }: { text: string; at: number; sent?: Sent; isInjected?: boolean }) {
  const applied = sent?.applied;
  return (
    <div class={`message ${sent && hasFailed(sent) ? "failed" : ""}`}>
      <div class="bubble">
        <p dir="auto">{text}</p>
        {!!sent?.files.length && (
          <ul class="files">
            {sent.files.map(({ name, size }) => (
              <li key={name}>
                <Icon name="clip" /> <bdi>{name}</bdi> <small>{fileSize(size)}</small>
              </li>
            ))}
          </ul>
        )}
      </div>
      <Phrases
        of={[
          <Time key="time" at={at} as="clock" />,
          isInjected && "Not typed by a person",
          sent && fateOf(sent),
          applied && `Level ${applied.level}`,
          applied?.model,
        ]}
      />
    </div>
  );
}

function AskStep({ ask: { attention }, context }: { ask: Ask; context: Context }) {
  if (context.session?.attentions.some(({ attention_id }) => attention_id === attention.id)) return null;
  const answer = context.sent.findLast((one) => one.attention === attention.id && one.outcome === "delivered");
  const verdict = answer ? (answer.decision === "allow" ? "You allowed" : "You denied") : "No longer waiting";
  return (
    <li class="aside">
      <strong>{verdict}:</strong> {attention.text ? <Exact text={attention.text} /> : attentionHeading(attention)}
    </li>
  );
}

function Steps({ turn, context }: { turn: Turn; context: Context }) {
  const [showsAll, setShowsAll] = useState(false);
  const folded = showsAll || turn.steps.length <= STEPS_SHOWN + 1 ? 0 : turn.steps.length - STEPS_SHOWN;
  return (
    <ol class="steps" aria-label="Steps">
      {folded > 0 && (
        <li>
          <button type="button" class="aside unfold" onClick={() => setShowsAll(true)}>
            Show {counted(folded, "earlier step")}
          </button>
        </li>
      )}
      {turn.steps.slice(folded).map((step) => {
        if (step.is === "call") return <ToolCall key={step.key} call={step} isLive={turn.isOpen} />;
        if (step.is === "ask") return <AskStep key={step.key} ask={step} context={context} />;
        return (
          <li key={step.key} class="aside">
            {step.text}
          </li>
        );
      })}
    </ol>
  );
}

function Ending({ turn: { ending, files } }: { turn: Turn }) {
  const verb = ending?.reason === "interrupt" ? "Interrupted" : ending?.reason === "error" ? "Failed" : "Finished";
  return (
    <div class="ending">
      {files.length > 0 && (
        <details>
          <summary>Changed {counted(files.length, "file")}</summary>
          <pre>{files.join("\n")}</pre>
        </details>
      )}
      {ending && (
        <Phrases
          of={[
            ending.ms === undefined ? verb : `${verb} after ${duration(ending.ms)}`,
            !!ending.background && counted(ending.background, "background task"),
            ending.error,
          ]}
        />
      )}
    </div>
  );
}

function TurnView({ turn, context }: { turn: Turn; context: Context }) {
  const { sent } = turn;
  const user = sent?.text ?? turn.user;
  // While a turn runs, its acks are fresher than its events.
  const reply = (turn.isTranscribed ? turn.assistant || sent?.reply : sent?.reply) || turn.assistant;
  const isWorking = turn.isOpen && context.session?.state === "working" && !context.isWaiting;
  return (
    <div class="turn">
      {user && <Message text={user} at={turn.at} sent={sent} isInjected={turn.isInjected} />}
      {turn.steps.length > 0 && <Steps turn={turn} context={context} />}
      {reply && <Prose text={reply} />}
      {isWorking && (
        <p class="hint presence">
          <span class="dot working" /> Working…
        </p>
      )}
      <Ending turn={turn} />
    </div>
  );
}

function SentView({ sent }: { sent: Sent }) {
  if (sent.kind === "cancel") return <p class="remark">Cancel · {fateOf(sent)}</p>;
  return (
    <div class="turn">
      <Message text={sent.text} at={sent.at} sent={sent} />
      {sent.reply && <Prose text={sent.reply} />}
      {sent.fork && (
        <p class="hint">
          This session was open at its terminal, so the conversation{" "}
          <a href={sessionLink(sent.fork)}>goes on in a copy</a>.
        </p>
      )}
    </div>
  );
}

function RemarkView({ remark }: { remark: Remark }) {
  return (
    <p class="remark">
      <span>
        {remark.text} · <Time at={remark.at} as="clock" />
      </span>
    </p>
  );
}

export function Entries({ entries, ...context }: Context & { entries: Entry[] }) {
  return (
    <>
      {entries.map((entry) => {
        if (entry.is === "turn") return <TurnView key={entry.key} turn={entry} context={context} />;
        return entry.is === "sent" ? (
          <SentView key={entry.key} sent={entry} />
        ) : (
          <RemarkView key={entry.key} remark={entry} />
        );
      })}
    </>
  );
}
