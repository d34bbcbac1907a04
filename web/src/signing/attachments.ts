import { sha256, toBase64url } from "./encoding";

const MOST_FILES = 10;
const LARGEST_FILE = 25 * 2 ** 20;
const MOST_BYTES = 50 * 2 ** 20;
const LONGEST_STEM = 170;
const MEDIA_TYPE = /^[a-z0-9][\w!#$&^.+-]*\/[a-z0-9][\w!#$&^.+-]*$/i;

export interface Attachment {
  entry: { name: string; type: string; size: number; sha256: string };
  bytes: ArrayBuffer;
}

/** Why a machine would refuse these files, if it would. */
export function faultIn(files: File[]): string | undefined {
  if (files.length > MOST_FILES) return `A message takes up to ${MOST_FILES} files. Send the rest in another.`;
  for (const { name, size } of files) {
    if (size === 0) return `${name} is empty, so it can't be attached.`;
    if (size > LARGEST_FILE) return `${name} is over 25 MiB. Attach a smaller file.`;
  }
  if (files.reduce((sum, { size }) => sum + size, 0) > MOST_BYTES)
    return "A message takes up to 50 MiB of files. Send the rest in another.";
  return undefined;
}

/** A phone calls every photo the same, and a machine takes only plain, distinct names. */
function plainName(name: string, taken: Set<string>): string {
  const plain = name.normalize("NFC").replace(/^\.|[/\\\p{Cc}\p{Cf}]/gu, "_") || "file";
  const extension = /\.[^.]{1,20}$/.exec(plain)?.[0] ?? "";
  const stem = plain.slice(0, Math.min(plain.length - extension.length, LONGEST_STEM)).replace(/\p{Surrogate}/gu, "_");
  let unique = stem + extension;
  for (let count = 2; taken.has(unique.toLowerCase()); count++) unique = `${stem}-${count}${extension}`;
  taken.add(unique.toLowerCase());
  return unique;
}

export function readAttachments(files: File[]): Promise<Attachment[]> {
  const taken = new Set<string>();
  return Promise.all(
    files.map(async (file) => {
      const name = plainName(file.name, taken);
      const type = file.type.length <= 100 && MEDIA_TYPE.test(file.type) ? file.type : "application/octet-stream";
      const bytes = await file.arrayBuffer().catch(() => {
        throw new Error(`${file.name} can't be read, or has changed. Remove it and attach it again.`);
      });
      return { entry: { name, type, size: bytes.byteLength, sha256: toBase64url(await sha256(bytes)) }, bytes };
    }),
  );
}
