export interface Draft {
  text: string;
  files: File[];
}

/** Unsent messages, which outlast a look at another screen but never reach the disk. */
export const drafts = new Map<string, Draft>();
