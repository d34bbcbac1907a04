// Turns and this board's own messages in one order, with nothing said twice.

import type { SessionPage } from "../api/types";
import { isPending, readSent, type Sent } from "./sent";
import { gatherTurns, type Remark, type Turn } from "./turns";

export type Entry = Turn | Remark | Sent;

export interface Conversation {
  entries: Entry[];
  sent: Sent[];
}

/** No event names the command behind it, and a turn's words may be redacted, cut or withheld. */
function couldHaveBegun(sent: Sent, turn: Turn): boolean {
  const [opening = ""] = turn.user.split(/\[(?:redacted|email|phone)\]|…$/, 1);
  const text = sent.text.trim();
  return !turn.sent && (turn.user.includes(text) || text.startsWith(opening));
}

/** Gives each message to the turn that it began, and returns the others. */
function place(messages: Sent[], turns: Turn[]): Sent[] {
  // A final ack follows the end of its turn.
  for (const sent of messages.toReversed()) {
    if (sent.fork || (sent.outcome !== "delivered" && sent.outcome !== "failed")) continue;
    const turn = turns.findLast((one) => one.at <= sent.ackedAt && couldHaveBegun(sent, one));
    if (turn && (sent.outcome === "delivered" || turn.ending?.reason === "error")) turn.sent = sent;
  }
  const last = turns.at(-1);
  const underWay = messages.find(({ outcome }) => outcome === "taken");
  if (last && underWay && couldHaveBegun(underWay, last) && (last.at >= underWay.at || (last.isOpen && last.user)))
    last.sent = underWay;
  const placed = new Set(turns.map(({ sent }) => sent));
  return messages.filter((sent) => !placed.has(sent));
}

export function conversationOf(harness: string, page: SessionPage): Conversation {
  const entries: Entry[] = gatherTurns(harness, page.events, page.progress);
  const sent = page.commands.map(readSent).sort((a, b) => a.at - b.at);
  const messages = sent.filter(({ kind }) => kind === "prompt" || kind === "start");
  const turns = entries.filter((entry) => entry.is === "turn");
  const horizon = page.more ? (entries[0]?.at ?? 0) : 0;
  const loose = [
    ...place(messages, turns),
    ...sent.filter((one) => one.kind === "cancel" && one.outcome !== "delivered"),
  ];
  for (const one of loose) {
    const next = isPending(one) ? -1 : entries.findIndex((entry) => entry.at > one.at);
    if (isPending(one) || one.at >= horizon) entries.splice(next < 0 ? entries.length : next, 0, one);
  }
  return { entries, sent };
}
