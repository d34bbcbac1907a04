// One tool call: what the agent reported, and apart from that, what garth saw happen under it.

import { useState } from "preact/hooks";
import type { Loose } from "../../api/types";
import { asObject, asText, asTexts } from "../../model/loose";
import type { Call } from "../../model/turns";
import { counted, duration } from "../../model/words";
import { Exact } from "../../ui/exact";
import { Icon } from "../../ui/icon";
import { Fact, Phrases } from "../../ui/layout";

const GIST_FIELDS = ["command", "cmd", "file_path", "pattern", "path", "url", "query", "description", "prompt"];
const LONGEST_GIST = 200;
const OBSERVED_LISTS = {
  refused: "Refused",
  host_commands: "On the host",
  hosts: "Reached",
  files: "Watched files",
  programs: "Programs",
  commands: "Commands",
  requests: "Requests",
};

function gistOf(input: unknown): string {
  const gist = asText(input) || GIST_FIELDS.map((name) => asText(asObject(input)[name])).find(Boolean);
  return gist?.slice(0, LONGEST_GIST) ?? "";
}

function written(value: unknown): string {
  return typeof value === "string" ? value.trimEnd() : JSON.stringify(value, null, 2);
}

/** An object is shown field by field, so that its texts keep their lines. */
function Report({ name, value }: { name: string; value: unknown }) {
  const isEmpty = (one: unknown) => one === undefined || one === null || one === "";
  if (isEmpty(value)) return null;
  const fields = Object.entries(asObject(value));
  return (
    <section aria-label={name}>
      <h3>{name}</h3>
      {fields.length === 0 ? (
        <pre>{written(value)}</pre>
      ) : (
        <dl class="facts">
          {fields.map(([field, one]) => (
            <Fact key={field} name={field}>
              {!isEmpty(one) && one !== false && (
                <pre>{name === "Input" ? <Exact text={written(one)} /> : written(one)}</pre>
              )}
            </Fact>
          ))}
        </dl>
      )}
    </section>
  );
}

function Observed({ seen }: { seen: Loose }) {
  return (
    <section class="observed" aria-label="Observed by garth">
      <h3>
        <Icon name="eye" /> Observed by garth
      </h3>
      <dl class="facts">
        {Object.entries(OBSERVED_LISTS).map(([list, name]) => {
          const text = asTexts(seen[list]).join(list === "programs" ? ", " : "\n");
          return (
            <Fact key={list} name={name}>
              {text && <Exact text={text} />}
            </Fact>
          );
        })}
      </dl>
      {!!seen.more && (
        <p class="hint">
          There was more. At the machine, see <code>garth timeline</code>.
        </p>
      )}
    </section>
  );
}

function Glimpse({ seen }: { seen: Loose }) {
  const few = (verb: string, list: string, noun: string) => {
    const items = asTexts(seen[list]);
    return items.length > 0 && `${verb} ${items.length > 3 ? counted(items.length, noun) : items.join(", ")}`;
  };
  const refused = few("refused", "refused", "host");
  return (
    <span class="glimpse">
      <Icon name="eye" />
      <span class="unseen">Observed:</span>
      <Phrases
        of={[
          refused && <em>{refused}</em>,
          few("on the host:", "host_commands", "command"),
          few("reached", "hosts", "host"),
          few("opened", "files", "watched file"),
          few("ran", "programs", "program"),
        ]}
      />
    </span>
  );
}

export function ToolCall({ call, isLive }: { call: Call; isLive: boolean }) {
  const [isOpen, setOpen] = useState(false);
  const [look, word] =
    call.ok === undefined
      ? isLive
        ? ["running", "running"]
        : ["cut", "unfinished"]
      : call.ok
        ? ["ok", ""]
        : ["failed", "failed"];
  return (
    <li>
      <details class={`call ${look}`} onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <Icon name="chevron" />
          <strong>
            {call.tool}
            {call.isSubagents && <small> (subagent)</small>}
          </strong>
          <code>{gistOf(call.input)}</code>
          <span class="result">{word || (call.ms !== undefined && duration(call.ms))}</span>
          {call.observed && <Glimpse seen={call.observed} />}
        </summary>
        {isOpen && (
          <div class="reports">
            <Report name="Input" value={call.input} />
            <Report name="Output" value={call.output} />
            <Report name="Error" value={call.error} />
            {call.input === undefined && <p class="hint">A call's input and output are shared only at tier 3.</p>}
            {call.observed && <Observed seen={call.observed} />}
          </div>
        )}
      </details>
    </li>
  );
}
