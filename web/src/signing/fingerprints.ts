// A key's row on the board can be anyone's. Only the browser that made the key knows that it is the person's.

import type { PublicKey } from "../api/types";
import { sha256, toHex, utf8 } from "./encoding";

export async function fingerprintOf({ id, spki }: PublicKey): Promise<string> {
  return toHex(await sha256(utf8(`${id}.${spki}`))).slice(0, 16);
}

export async function rememberAsMadeHere(key: PublicKey): Promise<void> {
  localStorage.setItem(`made:${await fingerprintOf(key)}`, "");
}

/** Null for a key that this browser did not make. */
export async function ownFingerprintOf(key: PublicKey): Promise<string | null> {
  const fingerprint = await fingerprintOf(key);
  return localStorage.getItem(`made:${fingerprint}`) === null ? null : fingerprint;
}
