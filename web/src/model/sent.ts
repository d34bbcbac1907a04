// A command from this board, and what its machine made of it.

import type { Command, Outcome } from "../api/types";
import { asList, asNumber, asObject, asText } from "./loose";

export interface Sent {
  is: "sent";
  key: string;
  at: number;
  kind: string;
  machine: string;
  text: string;
  files: { name: string; size: number }[];
  attention: string;
  decision: string;
  outcome: Outcome;
  /** By the machine's clock, as its events are. */
  ackedAt: number;
  detail: string;
  reply: string;
  fork: string;
  /** Only ever the machine's word. What the command asked for is not even read. */
  applied?: { level: string; model: string };
}

export function readSent(command: Command): Sent {
  const order = asObject(JSON.parse(command.cmd));
  const ack = asObject(command.ack);
  const { permission, model } = asObject(ack.applied);
  return {
    is: "sent",
    key: command.id,
    at: Date.parse(command.at),
    kind: command.kind,
    machine: asText(order.machine),
    text: asText(order.text),
    files: asList(order.files)
      .map(asObject)
      .map(({ name, size }) => ({ name: asText(name), size: asNumber(size) ?? 0 })),
    attention: asText(order.for),
    decision: asText(order.decision),
    outcome: command.outcome,
    ackedAt: Date.parse(asText(ack.at)),
    detail: asText(ack.detail) || asText(ack.code),
    reply: asText(ack.reply),
    fork: ack.session === order.session ? "" : asText(ack.session),
    applied: permission ? { level: asText(permission), model: asText(model) } : undefined,
  };
}

export function isPending({ outcome }: Sent): boolean {
  return outcome === "queued" || outcome === "taken";
}

export function hasFailed(sent: Sent): boolean {
  return !isPending(sent) && sent.outcome !== "delivered";
}

const FATES: Record<Outcome, string> = {
  queued: "Waiting for the machine",
  taken: "The machine has it",
  delivered: "Delivered",
  expired: "Expired",
  unsupported: "The machine can't do that",
  failed: "Failed",
  refused: "The machine refused it",
};

export function fateOf(sent: Sent): string {
  return FATES[sent.outcome] + (hasFailed(sent) && sent.detail ? `: ${sent.detail}` : "");
}
