import { remove } from "../api/client";
import type { NamedKey } from "../api/types";
import type { Machine } from "../model/machine";
import { counted } from "../model/words";
import { fetchKeys, machines, me } from "../state/board";
import { useCell } from "../state/cell";
import { useResource } from "../state/resource";
import { Removal } from "../ui/button";
import { Copyable } from "../ui/copyable";
import { Fact, Screen, Section } from "../ui/layout";
import { Loading, Problem } from "../ui/notices";
import { Time } from "../ui/time";
import { KeyTrust } from "./key-trust";
import { MachineFacts } from "./machine-facts";

export function ConnectHint() {
  return (
    <>
      <p>On your machine, run this in a project's folder. It prints a link to open here.</p>
      <Copyable text={`garth connect ${me.value.data?.url.replace(/\/$/, "")} --tier 2`} what="the command" />
    </>
  );
}

function MachineCard({ machine, keys }: { machine: Machine; keys?: NamedKey[] }) {
  const strangers = keys ? machine.keys.filter((id) => !keys.some((key) => key.id === id)) : [];
  const unpair = async () => {
    await remove("/machines", machine.id);
    await machines.refresh();
  };
  return (
    <article class="card" aria-label={machine.name}>
      <header class="item">
        <div>
          <h2>{machine.name}</h2>
          <p class="hint presence">
            <span class={`dot ${machine.isOnline ? "online" : "done"}`} />
            {machine.isOnline ? "Online" : "Offline"}
            {!machine.isOnline && machine.lastSeenAt && (
              <span>
                · seen <Time at={machine.lastSeenAt} />
              </span>
            )}
          </p>
        </div>
        <Removal
          verb="Remove"
          subject={machine.name}
          consequence="It will take no more commands from this board, until you pair it again."
          remove={unpair}
        />
      </header>
      <dl class="facts">
        <MachineFacts hello={machine} />
        <Fact name="Keys">
          {keys?.map((key) => (
            <KeyTrust key={key.id} machine={machine} named={key} />
          ))}
          {strangers.length > 0 && (
            <p class="hint">
              It also trusts {counted(strangers.length, "key")} that your account lacks. There, see{" "}
              <code>garth control keys</code>.
            </p>
          )}
        </Fact>
      </dl>
    </article>
  );
}

export function Machines() {
  const { data, error } = useCell(machines);
  const keys = useResource("keys", fetchKeys, (change) => change.machines);
  return (
    <Screen title="Machines">
      <Problem error={error ?? keys.error} retry={() => Promise.all([machines.refresh(), keys.refresh()])} />
      {!data && !error && <Loading />}
      {data?.map((machine) => (
        <MachineCard key={machine.id} machine={machine} keys={keys.data} />
      ))}
      <Section title="Add a machine">
        <ConnectHint />
        <p class="hint">
          Tier 2 shares conversations. Tier 1 shares only tool calls, and tier 3 adds their input and output.
        </p>
      </Section>
    </Screen>
  );
}
