// A key that a passkey vouches for once, and that then signs commands for a day without a prompt.

import { me } from "../state/board";
import { toBase64url, utf8 } from "./encoding";
import { assert } from "./passkeys";
import { type DayKey, storeDayKey, storedDayKeys } from "./vault";

const LIFE_MS = 24 * 60 * 60 * 1000;
const MARGIN_MS = 60 * 1000;

async function mint(passkeys: string[]): Promise<DayKey> {
  const pair = await crypto.subtle.generateKey({ name: "ECDSA", namedCurve: "P-256" }, false, ["sign"]);
  const pub = toBase64url(await crypto.subtle.exportKey("spki", pair.publicKey));
  const from = Date.now();
  const until = from + LIFE_MS;
  const str = JSON.stringify({ v: 1, t: "sessionpipe.grant", pub, iat: from, exp: until, rp: me.value.data?.rp_id });
  const dayKey = { key: pair.privateKey, grant: { ...(await assert(str, passkeys)), str }, from, until };
  await storeDayKey(dayKey);
  return dayKey;
}

/** A current day key that one of these passkeys vouched for. If there is none, the person is asked. */
export async function dayKeyUnder(passkeys: string[]): Promise<DayKey> {
  const now = Date.now();
  const isGood = ({ grant, from, until }: DayKey) =>
    passkeys.includes(grant.cred) && from - MARGIN_MS <= now && now + MARGIN_MS < until;
  return (await storedDayKeys()).find(isGood) ?? mint(passkeys);
}

export async function signWith({ key }: DayKey, text: string): Promise<string> {
  return toBase64url(await crypto.subtle.sign({ name: "ECDSA", hash: "SHA-256" }, key, utf8(text)));
}
