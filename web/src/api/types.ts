// What the board answers. Whatever a machine wrote and the board only passes on is `Loose`.

export type Loose = Record<string, unknown>;

export interface Account {
  id: string;
  name: string;
  is_owner: boolean;
  key_id: string;
}

export interface Me {
  rp_id: string;
  url: string;
  account: Account | null;
  push_key: string;
}

export type State = "needs_you" | "working" | "done";

export interface Session {
  ref: string;
  harness: string;
  id: string;
  short_id: string;
  state: State;
  machine_id: string | null;
  tier: number;
  started_at: string;
  last_at: string;
  ended: boolean;
  background: number | null;
  boxed: boolean;
  attentions: Loose[];
  machine?: string;
  cwd?: string;
  repo?: string;
  branch?: string;
  model?: string;
  title?: string;
  url?: string;
  account_id?: string;
  launched_by?: string;
  parent_id?: string;
}

export interface SessionList {
  sessions: Session[];
  counts: Record<State, number>;
  more: boolean;
}

export interface Envelope {
  id: string;
  type: string;
  time: string;
  session: { seq: number };
  data: Loose;
}

export type Outcome = "queued" | "taken" | "delivered" | "expired" | "unsupported" | "failed" | "refused";

export interface Command {
  id: string;
  kind: string;
  cmd: string;
  at: string;
  outcome: Outcome;
  ack: Loose | null;
}

export interface SessionPage {
  session: Session | null;
  events: Envelope[];
  more: boolean;
  commands: Command[];
  progress: Loose | null;
}

export interface MachineRow {
  id: string;
  name: string;
  online: boolean;
  last_seen_at: string | null;
  hello: Loose | null;
}

export interface Pairing {
  machine: string;
  code: string;
  check: string;
  from: string;
  expires_at: string;
  request: Loose;
}

export interface PublicKey {
  id: string;
  alg: number;
  spki: string;
  type?: "device";
}

export interface NamedKey {
  id: string;
  name: string;
  key: PublicKey;
  created_at: string;
}

export interface Assertion {
  cred: string;
  ad: string;
  cd: string;
  sig: string;
}

export interface Token {
  id: string;
  kind: "sink" | "browser";
  name: string;
  created_at: string;
  is_this: boolean;
}

export interface Target {
  id: string;
  kind: "push" | "webhook";
  host: string;
  error: string | null;
}

export interface Change {
  sessions: string[] | null;
  machines: boolean;
}
