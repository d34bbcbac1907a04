// A start, as far as a machine's hello allows what the person chose.

import type { Session } from "../api/types";
import { isBoxed, isWithin, type Machine } from "./machine";

export interface Wishes {
  machine?: string;
  agent?: string;
  folder?: string;
  inside?: string;
  level?: string;
  model?: string;
}

function offered(wish: string | undefined, choices: string[]): string {
  return wish !== undefined && choices.includes(wish) ? wish : (choices[0] ?? "");
}

export function planStart(machine: Machine, wishes: Wishes) {
  const agent = offered(wishes.agent, machine.harnesses);
  const options = machine.start.get(agent);
  const folder = offered(wishes.folder, machine.folders);
  const parts = (wishes.inside ?? "")
    .split("/")
    .map((part) => part.trim())
    .filter((part) => part !== "" && part !== ".");
  const cwd = parts.length > 0 ? [folder.replace(/\/$/, ""), ...parts].join("/") : folder;
  const boxed = isBoxed(machine, cwd);
  return {
    agent,
    options,
    folder,
    cwd,
    climbsOut: parts.includes(".."),
    isBoxed: boxed,
    needsConfirm: machine.unboxed !== undefined && !boxed,
    level: offered(wishes.level, ["", ...(options?.levels ?? [])]),
    model: options?.takesAnyModel ? (wishes.model ?? "") : offered(wishes.model, ["", ...(options?.models ?? [])]),
  };
}

/** Suggestions only: sessions write the home folder as `~`, and where that is can but be guessed. */
export function foldersUsedIn(folder: string, machine: Machine, sessions: Session[]): string[] {
  const tilded = folder.replace(/^\/(?:root|(?:home|Users)\/[^/]+)(?=\/|$)/, "~");
  const inner = sessions.flatMap(({ machine_id, cwd = "" }) => {
    const top = [folder, tilded].find((one) => machine_id === machine.id && isWithin(cwd, one));
    return (top && cwd.slice(top.length).replace(/^\//, "")) || [];
  });
  return [...new Set(inner)];
}
