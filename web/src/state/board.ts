// What every screen shares: who is signed in, the first page of sessions, and the machines.

import { get, post, turnedAway } from "../api/client";
import { changes, goLive, leaveLive } from "../api/live";
import type { MachineRow, Me, NamedKey, SessionList } from "../api/types";
import { type Machine, readMachine } from "../model/machine";
import { forgetDayKeys } from "../signing/vault";
import { useCell } from "./cell";
import { drafts } from "./drafts";
import { stopPush } from "./push";
import { Resource, touchesSessions } from "./resource";

export const me = new Resource(() => get<Me>("/me"));
export const overview = new Resource(() => get<SessionList>("/sessions"));
export const machines = new Resource(async () =>
  (await get<{ machines: MachineRow[] }>("/machines")).machines.map(readMachine),
);

export async function fetchKeys(): Promise<NamedKey[]> {
  return (await get<{ keys: NamedKey[] }>("/keys")).keys;
}

export function useMachine(id: string | null | undefined): Machine | undefined {
  return useCell(machines).data?.find((machine) => machine.id === id);
}

export async function loadBoard(): Promise<void> {
  await Promise.all([me.refresh(), overview.refresh(), machines.refresh()]);
}

/** Drops all that this browser holds of an account. */
export async function dropAccount(): Promise<void> {
  leaveLive();
  overview.clear();
  machines.clear();
  drafts.clear();
  await forgetDayKeys();
}

export async function signOut(): Promise<void> {
  // First, so that the power to sign is gone even if the board can't be reached.
  await forgetDayKeys();
  await stopPush();
  await post("/signout");
  await me.refresh();
}

turnedAway.listen(() => me.value.data?.account && me.refresh());

me.listen(({ data }) => {
  if (data?.account) goLive();
  else if (data) dropAccount();
});

changes.listen((change) => {
  if (touchesSessions(change)) overview.refresh();
  if (change.machines) machines.refresh();
});

// A machine goes offline by falling silent, which makes no change to tell of.
setInterval(() => me.value.data?.account && !document.hidden && machines.refresh(), 30_000);
