// The list of sessions, as narrowed and lengthened by the person.

import { useRef } from "preact/hooks";
import { get } from "../api/client";
import type { SessionList } from "../api/types";
import { overview } from "./board";
import { Cell, useCell } from "./cell";
import { type Loaded, touchesSessions, useResource } from "./resource";

const PAGE_LENGTH = 100;

export interface Filter {
  q: string;
  machine: string;
  account: string;
  launched_by: string;
}

export const NO_FILTER: Filter = { q: "", machine: "", account: "", launched_by: "" };
export const search = new Cell({ filter: NO_FILTER, pages: 1 });

export function narrow(change: Partial<Filter>): void {
  search.set({ filter: { ...search.value.filter, ...change }, pages: 1 });
}

export function lengthen(): void {
  search.set({ ...search.value, pages: search.value.pages + 1 });
}

export function isNarrowed(filter: Filter): boolean {
  return Object.values(filter).some((value) => value.trim() !== "");
}

function isPlain(): boolean {
  return !isNarrowed(search.value.filter) && search.value.pages === 1;
}

async function find(): Promise<SessionList | undefined> {
  if (isPlain()) return undefined;
  const { filter, pages } = search.value;
  const lists = await Promise.all(
    Array.from({ length: pages }, (_, page) =>
      get<SessionList>("/sessions", { ...filter, q: filter.q.trim(), offset: page * PAGE_LENGTH }),
    ),
  );
  // A session that moved between two answers is in both.
  const byRef = new Map(lists.flatMap((list) => list.sessions).map((session) => [session.ref, session]));
  const last = lists.at(-1);
  return last && { ...last, sessions: [...byRef.values()] };
}

export function useFound(): Loaded<SessionList> & { refresh: () => Promise<void> } {
  const wanted = useCell(search);
  const all = useCell(overview);
  const found = useResource("found", find, touchesSessions);
  const asked = useRef(wanted);
  if (asked.current !== wanted) {
    asked.current = wanted;
    queueMicrotask(found.refresh);
  }
  return isPlain() ? { ...all, refresh: overview.refresh } : { ...found, data: found.data ?? all.data };
}
