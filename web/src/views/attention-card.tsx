// One thing that waits for the person, with the answers that may be given to it.

import { useId, useLayoutEffect, useState } from "preact/hooks";
import { type Attention, idMatchesText, type Waiting } from "../model/attention";
import type { Machine } from "../model/machine";
import { fateOf, hasFailed, readSent } from "../model/sent";
import { attentionHeading, lastPart, titleOf } from "../model/words";
import { send } from "../signing/commands";
import { useMachine } from "../state/board";
import { useCommand } from "../state/history";
import { sessionLink } from "../state/route";
import { useAction } from "../ui/action";
import { Button } from "../ui/button";
import { Exact, isPlainAscii } from "../ui/exact";
import { Phrases } from "../ui/layout";
import { Caution, Problem } from "../ui/notices";
import { Time } from "../ui/time";

const SETTLING_MS = 500;

/** A box could time a request so that its button takes another's place just before a tap. */
function useIsSettled(): boolean {
  const [isSettled, setSettled] = useState(false);
  useLayoutEffect(() => {
    const timer = setTimeout(() => setSettled(true), SETTLING_MS);
    return () => clearTimeout(timer);
  }, []);
  return isSettled;
}

/** Undefined until this very id, salt and text have been checked. */
function useMatch({ id, salt, text, form }: Attention): boolean | undefined {
  const subject = JSON.stringify([id, salt, text]);
  const [checked, setChecked] = useState<{ subject: string; matches: boolean }>();
  useLayoutEffect(() => {
    idMatchesText({ id, salt, text }).then((matches) => setChecked({ subject, matches }));
  }, [subject, id, salt, text]);
  if (form !== "approval") return true;
  return checked?.subject === subject ? checked.matches : undefined;
}

function Answers({ session, attention, machine, canAllow }: Waiting & { machine: Machine; canAllow: boolean }) {
  const action = useAction();
  const isSettled = useIsSettled();
  const [note, setNote] = useState("");
  const [commandId, setCommandId] = useState<string>();
  const command = useCommand(session.ref, commandId);
  const sent = command && readSent(command);
  const failure = sent && hasFailed(sent) && fateOf(sent);
  const answer = (decision: "allow" | "deny") => () =>
    action.run(async () => {
      const order = { kind: "permission.answer", for: attention.id, decision, note: note.trim() || undefined } as const;
      setCommandId(
        await send(machine, session.ref, order, { confirms: decision === "allow" && attention.needsConfirm }),
      );
    });

  if (commandId && !failure) {
    return (
      <p class="hint" role="status">
        {machine.isOnline
          ? "Your answer is on its way."
          : `${machine.name} is offline. Your answer waits 5 minutes for it.`}
      </p>
    );
  }
  return (
    <>
      <Problem error={action.error ?? failure} />
      <div class="answers">
        {attention.form === "permission" && (
          <input
            aria-label="Note to the agent"
            placeholder="Note (optional)"
            maxLength={2000}
            value={note}
            onInput={(event) => setNote(event.currentTarget.value)}
          />
        )}
        <Button isBusy={action.isBusy} onClick={answer("deny")}>
          Deny
        </Button>
        {canAllow && (
          <Button
            look="primary"
            icon={attention.needsConfirm ? "key" : undefined}
            isBusy={action.isBusy || !isSettled}
            onClick={answer("allow")}
          >
            {attention.needsConfirm ? "Allow with passkey" : "Allow"}
          </Button>
        )}
      </div>
    </>
  );
}

function Doubts({ attention: { form, text }, matches }: { attention: Attention; matches?: boolean }) {
  if (matches === false) {
    return (
      <Caution>
        This may not be all that is asked: the tier or redaction hid a part, or it was altered on the way. To allow it,
        run <code>garth approvals</code> at the machine.
      </Caution>
    );
  }
  if (text === "") return <Caution>The machine's tier hides what is asked. Allow it only if you know.</Caution>;
  if (form === "permission" && text.endsWith("…"))
    return <Caution>This is cut short. The rest is in the session's tool call at tier 3, and at its terminal.</Caution>;
  return isPlainAscii(text) ? null : <Caution>This has characters outside ASCII, which can pass for others.</Caution>;
}

function AttentionCard({ session, attention, namesSession }: Waiting & { namesSession?: boolean }) {
  const heading = useId();
  const machine = useMachine(session.machine_id);
  const matches = useMatch(attention);
  const isNotice = attention.form === "notice";
  const link = <a href={sessionLink(session.ref)}>{titleOf(session)}</a>;
  return (
    <article class="attention" aria-labelledby={heading}>
      <header>
        <h2 id={heading}>{attentionHeading(attention)}</h2>
        <Time at={attention.at} />
      </header>
      {namesSession && <Phrases of={[link, session.machine, session.cwd && lastPart(session.cwd)]} />}
      {attention.text && (
        <p class={isNotice ? "said" : "asked"}>{isNotice ? attention.text : <Exact text={attention.text} />}</p>
      )}
      {attention.note && (
        <p class="hint">
          The box claims: <Exact text={attention.note} />
        </p>
      )}
      {isNotice ? (
        <p class="hint">Answer at its terminal{attention.kind === "permission" ? "." : ", or with a message."}</p>
      ) : (
        <Doubts attention={attention} matches={matches} />
      )}
      {!isNotice && machine && (
        <Answers session={session} attention={attention} machine={machine} canAllow={matches === true} />
      )}
      {!isNotice && !session.machine_id && <p class="hint">Its machine is not paired, so answer there.</p>}
    </article>
  );
}

export function AttentionCards({ waiting, namesSession }: { waiting: Waiting[]; namesSession?: boolean }) {
  return (
    <>
      {waiting.map((one) => (
        <AttentionCard key={`${one.session.ref} ${one.attention.id}`} {...one} namesSession={namesSession} />
      ))}
    </>
  );
}
