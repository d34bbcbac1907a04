// The board's stream of changes. It is read with fetch, since EventSource hides heartbeats and statuses.

import { Cell, Channel } from "../state/cell";
import { API, turnedAway } from "./client";
import type { Change } from "./types";

const SILENCE_MS = 40_000;
const PAUSES_MS = [250, 1000, 2000, 5000];

export const changes = new Channel<Change>();
export const isOffline = new Cell(false);

/** Returns when the stream ends, with whether it ever spoke. */
async function listen(stop: AbortSignal): Promise<boolean> {
  const attempt = new AbortController();
  const abort = () => attempt.abort();
  let watchdog = setTimeout(abort, SILENCE_MS);
  let hasSpoken = false;
  stop.addEventListener("abort", abort, { signal: attempt.signal });
  try {
    const response = await fetch(`${API}/live`, { cache: "no-store", signal: attempt.signal });
    if (response.status === 401) turnedAway.send();
    if (!response.ok || !response.body) return false;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      clearTimeout(watchdog);
      watchdog = setTimeout(abort, SILENCE_MS);
      const lines = (rest + read.value).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines.filter((one) => one.startsWith("data:"))) {
        // Anything may have changed while there was no stream.
        changes.send(hasSpoken ? JSON.parse(line.slice("data:".length)) : { sessions: null, machines: true });
        hasSpoken = true;
        isOffline.set(false);
      }
    }
  } catch {
    // However it broke, the cure is another connection.
  } finally {
    clearTimeout(watchdog);
    abort();
  }
  return hasSpoken;
}

async function keepListening(stop: AbortSignal): Promise<void> {
  for (let failures = 0; !stop.aborted; ) {
    failures = (await listen(stop)) ? 0 : failures + 1;
    if (stop.aborted) return;
    if (failures > 0) isOffline.set(true);
    const pause = PAUSES_MS[failures] ?? 10_000;
    await new Promise((resume) => setTimeout(resume, pause * (0.75 + Math.random() / 2)));
  }
}

let current: AbortController | undefined;

export function reconnect(): void {
  if (!current) return;
  current.abort();
  current = new AbortController();
  const { signal } = current;
  if (document.hidden && navigator.locks) {
    // A browser opens only six connections to a host, so the hidden tabs share one.
    navigator.locks.request("live", { signal }, () => keepListening(signal)).catch(() => {});
  } else {
    keepListening(signal);
  }
}

export function goLive(): void {
  if (current) return;
  current = new AbortController();
  reconnect();
}

export function leaveLive(): void {
  current?.abort();
  current = undefined;
  isOffline.set(false);
}

for (const event of ["visibilitychange", "online", "offline"]) addEventListener(event, reconnect);
