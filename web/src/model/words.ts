// The page's words for the protocol's.

import type { Session, State } from "../api/types";
import type { Attention } from "./attention";

function glossary(entries: Record<string, string>, otherwise = (word: string) => word): (word: string) => string {
  const known = new Map(Object.entries(entries));
  return (word) => known.get(word) ?? otherwise(word);
}

export const STATE_NAMES: Record<State, string> = { needs_you: "Needs you", working: "Working", done: "Done" };

export const agentName = glossary({
  "claude-code": "Claude Code",
  codex: "Codex",
  "gemini-cli": "Gemini CLI",
  opencode: "OpenCode",
  antigravity: "Antigravity",
  cursor: "Cursor",
  "copilot-cli": "Copilot CLI",
  garth: "Box",
});

export const levelMeaning = glossary(
  {
    read: "Reads and plans, and changes nothing.",
    safe: "Does only what its settings allow without asking.",
    edits: "Edits files without asking.",
    auto: "Edits files and runs commands on its own judgement.",
    inherit: "Does whatever its own settings on that machine allow, which may be everything.",
  },
  () => "",
);

export const modeMeaning = glossary(
  {
    safe: "Agents started from here get the read or the safe level, and no more.",
    auto: "Agents started from here may edit files and run commands without asking.",
    inherit: "Agents started from here do whatever their own settings on that machine allow, which may be everything.",
  },
  () => "The machine does not say, in words that this board knows, what its agents may do.",
);

export const tierLimit = glossary(
  {
    0: "Its machine shares only that this session is there (tier 0), and none of its tool calls or words.",
    1: "Its machine shares this session's tool calls, but not its words (tier 1).",
  },
  () => "",
);

const noticeHeading = glossary(
  { question: "Has a question", elicitation: "Needs some input", idle: "Waits for a message", error: "Hit an error" },
  () => "Needs permission",
);

export function attentionHeading({ form, kind, tool }: Attention): string {
  if (form !== "approval") return kind === "permission" && tool ? `Wants to use ${tool}` : noticeHeading(kind);
  if (tool === "garth.command") return "Wants to run a command outside its box";
  return tool === "garth.host" ? "Wants to reach a host" : "Needs your approval";
}

export function lastPart(path: string): string {
  return path.split(/[/\\]/).findLast(Boolean) ?? path;
}

export function titleOf(session: Session): string {
  return session.title || `${agentName(session.harness)} ${session.short_id}`;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59_500) return `${(ms / 1000).toFixed(ms < 10_000 ? 1 : 0)} s`;
  const minutes = Math.round(ms / 60_000);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function fileSize(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${Math.round(bytes / 1024)} KB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}

/** A first name for a passkey made here. */
export function deviceName(): string {
  const device = /iPhone|iPad|Android|Mac|Windows|CrOS|Linux/g;
  const name = navigator.userAgent.match(device)?.findLast((word, at) => at === 0 || word === "Android");
  return name === "CrOS" ? "Chromebook" : (name ?? "This device");
}
