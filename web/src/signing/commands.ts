// Commands are written and signed here. The board only relays them.

import { post, upload } from "../api/client";
import type { PublicKey } from "../api/types";
import type { Machine } from "../model/machine";
import { fetchKeys, me } from "../state/board";
import { readAttachments } from "./attachments";
import { dayKeyUnder, signWith } from "./day-key";
import { randomBytes, toBase64url } from "./encoding";
import { assert, passkeyIds } from "./passkeys";

export const LONGEST_TEXT = 20_000;
export const KEYS_SESSION = "sessionpipe:keys";

// Delivered late, an answer or a cancel would hit something other than what the person saw.
const BRIEF_LIFE_S = 300;

type Order =
  | { kind: "prompt"; text: string }
  | { kind: "start"; text: string; cwd: string; permission?: string; model?: string }
  | { kind: "permission.answer"; for: string; decision: "allow" | "deny"; note?: string }
  | { kind: "cancel" }
  | { kind: "key.add"; key: PublicKey; name: string };

interface Options {
  files?: File[];
  /** Signs with the passkey itself, where a day key is not enough. */
  confirms?: boolean;
}

async function trustedPasskeys(machine: Machine): Promise<string[]> {
  const trusted = passkeyIds(await fetchKeys()).filter((id) => machine.keys.includes(id));
  if (trusted.length > 0) return trusted;
  throw new Error(`${machine.name} trusts none of your passkeys. There, run: garth control pair ${location.origin}`);
}

/** The likeliest reason for a silent passkey is a device that joined after the machine paired. */
function explainSilence(machine: Machine, error: Error): never {
  if (machine.keys.includes(me.value.data?.account?.key_id ?? "")) throw error;
  throw new Error(`${error.message} ${machine.name} does not trust this browser's passkey yet: see Machines.`);
}

/** Returns the command's id. */
export async function send(machine: Machine, session: string, order: Order, options: Options = {}): Promise<string> {
  const [passkeys, attachments] = await Promise.all([trustedPasskeys(machine), readAttachments(options.files ?? [])]);
  const explain = (error: Error) => explainSilence(machine, error);
  const dayKey = options.confirms ? undefined : await dayKeyUnder(passkeys).catch(explain);
  const cmd = JSON.stringify({
    v: 1,
    t: "sessionpipe.control",
    machine: machine.id,
    session,
    nonce: toBase64url(randomBytes(18)),
    iat: Date.now(),
    ...order,
    files: attachments.length > 0 ? attachments.map(({ entry }) => entry) : undefined,
  });
  // Before the uploads, since a browser shows a passkey prompt only soon after a tap.
  const proof = dayKey
    ? { csig: await signWith(dayKey, cmd), grant: dayKey.grant }
    : { confirm: await assert(cmd, passkeys).catch(explain) };
  for (const { entry, bytes } of attachments) await upload(entry.sha256, bytes);
  const isBrief = order.kind === "cancel" || order.kind === "permission.answer";
  const queued = await post<{ id: string }>("/commands", {
    cmd,
    ...proof,
    expires_in_s: isBrief ? BRIEF_LIFE_S : undefined,
  });
  return queued.id;
}
