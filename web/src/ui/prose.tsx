// An agent's words, with the Markdown that helps reading. Nothing in them becomes a link, an image or markup.

import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";

const FENCE = /^\s*```/;
const HEADING = /^#{1,6} +/;
const ITEM = /^( *)([-*]|\d{1,3}[.)]) +/;
const SPAN = /(`[^`\n]+`|\*\*[^*\n]+\*\*)/;

function spans(text: string): ComponentChildren {
  return text.split(SPAN).map((part, at) => {
    if (at % 2 === 0) return part;
    return part.startsWith("`") ? <code>{part.slice(1, -1)}</code> : <strong>{spans(part.slice(2, -2))}</strong>;
  });
}

function item(line: string) {
  const [lead = "", indent = "", marker = ""] = ITEM.exec(line) ?? [];
  return (
    <li class={indent ? "nested" : undefined}>
      <span class="marker">{marker.length === 1 ? "•" : marker}</span>
      <span>{spans(line.slice(lead.length))}</span>
    </li>
  );
}

function blocks(text: string): ComponentChildren[] {
  const lines = text.split("\n");
  const made: ComponentChildren[] = [];
  let at = 0;
  const takeWhile = (belongs: (line: string) => boolean) => {
    const from = at;
    while (at < lines.length && belongs(lines[at] ?? "")) at++;
    return lines.slice(from, at);
  };
  const isRow = (line: string) => line.startsWith("|");
  const isPlain = (line: string) =>
    line.trim() !== "" && !isRow(line) && ![FENCE, HEADING, ITEM].some((form) => form.test(line));
  while (at < lines.length) {
    const line = lines[at] ?? "";
    if (FENCE.test(line)) {
      at++;
      made.push(<pre>{takeWhile((one) => !FENCE.test(one)).join("\n")}</pre>);
      at++;
    } else if (isRow(line)) {
      made.push(<pre>{takeWhile(isRow).join("\n")}</pre>);
    } else if (ITEM.test(line)) {
      made.push(<ul>{takeWhile((one) => ITEM.test(one)).map(item)}</ul>);
    } else if (isPlain(line)) {
      made.push(<p dir="auto">{spans(takeWhile(isPlain).join("\n"))}</p>);
    } else {
      if (HEADING.test(line)) made.push(<p class="heading">{spans(line.replace(HEADING, ""))}</p>);
      at++;
    }
  }
  return made;
}

export function Prose({ text }: { text: string }) {
  return useMemo(() => <div class="prose">{blocks(text)}</div>, [text]);
}
