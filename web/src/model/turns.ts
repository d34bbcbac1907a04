// A session's events, gathered into turns.

import type { Envelope, Loose } from "../api/types";
import { type Attention, readAttention } from "./attention";
import { asNumber, asText, asTexts } from "./loose";
import type { Sent } from "./sent";

export interface Call {
  is: "call";
  key: string;
  tool: string;
  /** Absent until it ends. */
  ok?: boolean;
  ms?: number;
  error: string;
  input?: unknown;
  output?: unknown;
  isSubagents: boolean;
  observed?: Loose;
}

export interface Ask {
  is: "ask";
  key: string;
  attention: Attention;
}

export interface Remark {
  is: "remark";
  key: string;
  at: number;
  text: string;
}

export interface Turn {
  is: "turn";
  key: string;
  at: number;
  user: string;
  assistant: string;
  isInjected: boolean;
  isOpen: boolean;
  isTranscribed: boolean;
  steps: (Call | Ask | Remark)[];
  files: string[];
  ending?: { reason: string; error: string; ms?: number; background?: number };
  /** The message from this board that began it. */
  sent?: Sent;
}

const OPENINGS = new Map([
  ["resume", "Resumed"],
  ["clear", "Context cleared"],
  ["fork", "Forked from another session"],
]);

class Gatherer {
  readonly entries: (Turn | Remark)[] = [];
  private readonly turns: Turn[] = [];
  private readonly calls = new Map<string, Call>();
  private readonly asked = new Set<string>();

  constructor(private readonly harness: string) {}

  take(event: Envelope): void {
    const { data } = event;
    switch (event.type) {
      case "session.started":
        this.remark(event, OPENINGS.get(asText(data.source)));
        break;
      case "session.backfill":
        this.remark(event, "Began before its machine reported to this board");
        break;
      case "session.ended":
        this.close();
        this.remark(event, "Ended");
        break;
      case "context.compacted":
        this.remark(event, "Context compacted");
        break;
      case "subagent.started":
        this.remark(event, `Started a subagent ${asText(data.agent_type)}`);
        break;
      case "turn.started":
        this.begin(event).isInjected = data.injected === true;
        break;
      case "turn.ended":
        this.end(event);
        break;
      case "turn.transcript":
        this.transcribe(event);
        break;
      case "tool.started":
      case "tool.ended":
        this.call(event);
        break;
      case "garth.observed":
        this.observe(data);
        break;
      case "files.changed":
        this.noteFiles(event);
        break;
      case "attention.needed":
        this.ask(event);
        break;
      case "attention.cleared":
        this.asked.delete(asText(data.attention_id));
        break;
    }
  }

  showProgress(progress: Loose): void {
    const turn = this.turns.at(-1);
    if (turn?.isOpen && !turn.isTranscribed) this.hear(turn, progress);
  }

  private hear(turn: Turn, words: Loose): void {
    turn.user = asText(words.user);
    turn.assistant = asText(words.assistant);
  }

  private close(): void {
    const last = this.turns.at(-1);
    if (last) last.isOpen = false;
  }

  private begin({ id, time }: Envelope): Turn {
    this.close();
    const turn: Turn = {
      is: "turn",
      key: id,
      at: Date.parse(time),
      user: "",
      assistant: "",
      isInjected: false,
      isOpen: true,
      isTranscribed: false,
      steps: [],
      files: [],
    };
    this.turns.push(turn);
    this.entries.push(turn);
    return turn;
  }

  /** A turn's start may be on an older page, or never have been reported. */
  private current(event: Envelope): Turn {
    const last = this.turns.at(-1);
    return last?.isOpen ? last : this.begin(event);
  }

  private end(event: Envelope): void {
    const { reason, error, ms, background } = event.data;
    const ending = { reason: asText(reason), error: asText(error), ms: asNumber(ms), background: asNumber(background) };
    this.current(event).ending = ending;
    this.close();
  }

  private transcribe(event: Envelope): void {
    const [previous, last] = [this.turns.at(-2), this.turns.at(-1)];
    // A sender that reads the agent's file may report a turn's words after the next turn has begun.
    const isLate =
      previous?.ending && !previous.isTranscribed && last?.isOpen && Date.parse(asText(event.data.at)) < last.at;
    let turn = isLate ? previous : last;
    if (!turn || turn.isTranscribed) {
      turn = this.begin(event);
      this.close();
    }
    this.hear(turn, event.data);
    turn.isTranscribed = true;
  }

  private remark({ id, time }: Envelope, text: string | undefined): void {
    const last = this.turns.at(-1);
    if (text) (last?.isOpen ? last.steps : this.entries).push({ is: "remark", key: id, at: Date.parse(time), text });
  }

  private call(event: Envelope): void {
    const { data } = event;
    const hasEnded = event.type === "tool.ended";
    const name = asText(data.call_id) || `tool ${asText(data.tool)}`;
    let call = this.calls.get(name);
    // Of two reports of one call's end, the first stands.
    if (hasEnded && data.call_id && call?.ok !== undefined) return;
    if (!call || call.ok !== undefined || (!hasEnded && !data.call_id)) {
      call = { is: "call", key: event.id, tool: asText(data.tool), error: "", isSubagents: !!data.agent_id };
      this.calls.set(name, call);
      this.current(event).steps.push(call);
    }
    call.input = data.input ?? call.input;
    if (!hasEnded) return;
    call.ok = data.ok !== false;
    call.ms = asNumber(data.ms);
    call.error = asText(data.error);
    call.output = data.output;
  }

  private observe(data: Loose): void {
    const call = this.calls.get(asText(data.call_id));
    if (call) call.observed = data;
  }

  private noteFiles(event: Envelope): void {
    const turn = this.turns.at(-1) ?? this.begin(event);
    turn.files = [...new Set([...turn.files, ...asTexts(event.data.paths)])];
  }

  private ask(event: Envelope): void {
    const attention = readAttention(this.harness, event.data);
    // A machine repeats an attention that is still open.
    if (attention.form === "notice" || this.asked.has(attention.id)) return;
    this.asked.add(attention.id);
    this.current(event).steps.push({ is: "ask", key: event.id, attention });
  }
}

export function gatherTurns(harness: string, events: Envelope[], progress: Loose | null): (Turn | Remark)[] {
  const gatherer = new Gatherer(harness);
  for (const event of events) gatherer.take(event);
  if (progress) gatherer.showProgress(progress);
  return gatherer.entries;
}
