import type { Loose, MachineRow } from "../api/types";
import { asList, asObject, asText, asTexts } from "./loose";

export interface StartOptions {
  levels: string[];
  usualLevel: string;
  models: string[];
  takesAnyModel: boolean;
}

/** What a machine says of itself. Nothing is offered to it that this does not name. */
export interface Hello {
  name: string;
  version: string;
  mode: string;
  harnesses: string[];
  folders: string[];
  /** Absent where the machine is not garth's, and so has no boxes at all. */
  unboxed?: string[];
  keys: string[];
  accounts: { id: string; label: string }[];
  takesDeviceKeys: boolean;
  takesStartFiles: boolean;
  takesPromptFiles: boolean;
  start: Map<string, StartOptions>;
}

export interface Machine extends Hello {
  id: string;
  isOnline: boolean;
  lastSeenAt: string | null;
}

function readStartOptions(options: Loose): StartOptions {
  return {
    levels: asTexts(options.permissions),
    usualLevel: asText(options.permission),
    models: asTexts(options.models),
    takesAnyModel: options.any_model === true,
  };
}

export function readHello(hello: Loose): Hello {
  return {
    name: asText(hello.name),
    version: asText(hello.version),
    mode: asText(hello.mode),
    harnesses: asTexts(hello.harnesses),
    folders: asTexts(hello.folders),
    unboxed: hello.garth_unboxed ? asTexts(hello.garth_unboxed) : undefined,
    keys: asTexts(hello.keys),
    accounts: asList(hello.accounts)
      .map(asObject)
      .map(({ id, email, name }) => ({ id: asText(id), label: asText(email) || asText(name) || asText(id) })),
    takesDeviceKeys: asTexts(hello.key_types).includes("device"),
    takesStartFiles: hello.files === true,
    takesPromptFiles: hello.prompt_files === true,
    start: new Map(Object.entries(asObject(hello.start)).map(([name, one]) => [name, readStartOptions(asObject(one))])),
  };
}

export function readMachine(row: MachineRow): Machine {
  const hello = readHello(asObject(row.hello));
  return { ...hello, id: row.id, name: row.name, isOnline: row.online, lastSeenAt: row.last_seen_at };
}

export function isWithin(path: string, folder: string): boolean {
  return `${path}/`.startsWith(folder.endsWith("/") ? folder : `${folder}/`);
}

/** The innermost allowed folder decides. */
export function isBoxed({ folders, unboxed }: Hello, path: string): boolean {
  const [innermost] = folders.filter((folder) => isWithin(path, folder)).sort((a, b) => b.length - a.length);
  return unboxed !== undefined && innermost !== undefined && !unboxed.includes(innermost);
}

export function accountLabel(machines: Machine[] | undefined, id: string): string {
  return machines?.flatMap(({ accounts }) => accounts).find((account) => account.id === id)?.label ?? id;
}
