// What a session waits for, and whether it may be answered from here.

import type { Loose, Session } from "../api/types";
import { sha256, toHex, utf8 } from "../signing/encoding";
import { asText } from "./loose";
import { isWithin } from "./machine";

/** The harness of the session that stands for a box's approval queue. */
export const QUEUE_HARNESS = "garth";
const APPROVAL_PREFIX = "garth-";

export interface Attention {
  id: string;
  at: string;
  kind: string;
  tool: string;
  text: string;
  note: string;
  salt: string;
  needsConfirm: boolean;
  /** A box's approval, an agent's own permission prompt, or something that takes no answer from here. */
  form: "approval" | "permission" | "notice";
}

export function readAttention(harness: string, data: Loose): Attention {
  const id = asText(data.attention_id);
  const isApproval = harness === QUEUE_HARNESS || id.startsWith(APPROVAL_PREFIX);
  const isPermission = harness === "claude-code" && data.kind === "permission" && !id.startsWith("notif-");
  return {
    id,
    at: asText(data.at),
    kind: asText(data.kind),
    tool: asText(data.tool),
    text: asText(isApproval ? data.garth_text : data.message),
    note: asText(data.garth_note),
    salt: asText(data.garth_salt),
    needsConfirm: data.garth_needs_confirm === true,
    form: isApproval ? "approval" : isPermission ? "permission" : "notice",
  };
}

/** Whether signing this approval's id signs exactly its text, whatever the board has done to either. */
export async function idMatchesText({ id, salt, text }: Pick<Attention, "id" | "salt" | "text">): Promise<boolean> {
  // A salt that could hold a line break could swallow the first lines of the text, and still match.
  if (!/^[0-9a-f]+$/.test(salt) || text === "") return false;
  return id === APPROVAL_PREFIX + toHex(await sha256(utf8(`${salt}\n${text}`)));
}

export interface Waiting {
  session: Session;
  attention: Attention;
}

/** Oldest first, so that a newcomer never slides under a finger. */
export function waitingIn(sessions: Session[]): Waiting[] {
  return sessions
    .flatMap((session) =>
      session.attentions.map((data) => ({ session, attention: readAttention(session.harness, data) })),
    )
    .sort((a, b) => a.attention.at.localeCompare(b.attention.at));
}

export function isQueueOf(session: Session, queue: Session): boolean {
  const isBeside = queue.machine_id === session.machine_id && queue.ref !== session.ref;
  const isInside = session.boxed && !!session.cwd && !!queue.cwd && isWithin(session.cwd, queue.cwd);
  return queue.harness === QUEUE_HARNESS && isBeside && isInside;
}
