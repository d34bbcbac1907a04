import { Cell } from "./cell";

/** `#/SCREEN/SUBJECT`. The list of sessions is the screen with no name. */
export interface Route {
  screen: string;
  subject: string;
}

function current(): Route {
  const [, screen = "", subject = ""] = location.hash.split("/");
  try {
    return { screen, subject: decodeURIComponent(subject) };
  } catch {
    return { screen, subject };
  }
}

export const route = new Cell(current());
addEventListener("hashchange", () => route.set(current()));

export function sessionLink(ref: string): string {
  return `#/session/${encodeURIComponent(ref)}`;
}
