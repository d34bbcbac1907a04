import { Channel } from "../state/cell";

export const API = "/api/board";
export const UNREACHABLE = 0;
const PATIENCE_MS = 30_000;

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
    detail: string,
  ) {
    super(detail);
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

/** Fires when the board no longer knows this browser. */
export const turnedAway = new Channel<void>();

async function call<T>(path: string, request: RequestInit): Promise<T> {
  let response: Response;
  let body: string;
  try {
    response = await fetch(API + path, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS), ...request });
    body = await response.text();
  } catch {
    throw new ApiError(UNREACHABLE, "unreachable", "The board did not answer. Check your connection, then try again.");
  }
  const answer = body && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(body) : undefined;
  if (response.ok) return answer;
  if (response.status === 401) turnedAway.send();
  const detail = answer?.detail ?? `The board, or a proxy before it, answered ${response.status}. Try again soon.`;
  throw new ApiError(response.status, answer?.reason ?? "", detail);
}

export function get<T>(path: string, query: Record<string, string | number | undefined> = {}): Promise<T> {
  const given = Object.entries(query).flatMap(([name, value]) =>
    value === undefined || value === "" ? [] : `${name}=${encodeURIComponent(value)}`,
  );
  return call(given.length > 0 ? `${path}?${given.join("&")}` : path, {});
}

export function post<T = void>(path: string, body: object = {}): Promise<T> {
  return call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
}

export function upload(sha256: string, bytes: ArrayBuffer): Promise<void> {
  const headers = { "Content-Type": "application/octet-stream" };
  // A large file on a slow link takes as long as it takes.
  return call(`/files/${sha256}`, { method: "PUT", headers, body: bytes, signal: null });
}

export function remove(collection: string, id: string): Promise<void> {
  return call(`${collection}/${encodeURIComponent(id)}`, { method: "DELETE" });
}
