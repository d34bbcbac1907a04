// Text on which a decision rests. Every character takes up room, in the order in which it was written.

const UNSEEN = /((?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc])/u;

function codePoint(character: string): string {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

export function Exact({ text }: { text: string }) {
  const parts = text.split(UNSEEN).map((part, at) => (at % 2 === 0 ? part : <mark>{codePoint(part)}</mark>));
  return <span class="exact">{parts}</span>;
}

export function isPlainAscii(text: string): boolean {
  return /^[ -~\n]*$/.test(text);
}
