import type { Machine } from "../model/machine";
import { foldersUsedIn, planStart, type Wishes } from "../model/start";
import { agentName, levelMeaning } from "../model/words";
import { send } from "../signing/commands";
import { machines, overview } from "../state/board";
import { Cell, useCell } from "../state/cell";
import type { Draft } from "../state/drafts";
import { sessionLink } from "../state/route";
import { Input, Select } from "../ui/fields";
import { Icon } from "../ui/icon";
import { Screen } from "../ui/layout";
import { Caution, Empty, Loading, Problem } from "../ui/notices";
import { Composer } from "./composer";
import { ConnectHint } from "./machines";

const USUAL_MODEL = "Default";

const chosen = new Cell<Wishes>({});

function choose(change: Wishes): void {
  chosen.set({ ...chosen.value, ...change });
}

function asOptions(values: string[], nameOf = (value: string) => value): [string, string][] {
  return values.map((value) => [value, nameOf(value)]);
}

function Particulars({ machine }: { machine: Machine }) {
  const wishes = useCell(chosen);
  const sessions = useCell(overview).data?.sessions ?? [];
  const plan = planStart(machine, wishes);
  const { options } = plan;
  if (!plan.agent)
    return <Caution>{machine.name} has no agent installed. Install one there, and it appears here.</Caution>;
  if (!plan.folder) {
    return (
      <Caution>
        {machine.name} allows no folder. There, run <code>garth control folders add FOLDER</code>.
      </Caution>
    );
  }

  const start = async ({ text, files }: Draft) => {
    if (plan.climbsOut) throw new Error("The subfolder can't go up with “..”. Choose another folder above.");
    const ref = `${plan.agent}:${crypto.randomUUID()}`;
    const settings = { cwd: plan.cwd, permission: plan.level || undefined, model: plan.model.trim() || undefined };
    await send(machine, ref, { kind: "start", text, ...settings }, { files, confirms: plan.needsConfirm });
    location.hash = sessionLink(ref);
  };
  return (
    <>
      <Select
        label="Agent"
        value={plan.agent}
        options={asOptions(machine.harnesses, agentName)}
        onChange={(agent) => choose({ agent, level: "", model: "" })}
      />
      <Select
        label="Folder"
        value={plan.folder}
        options={asOptions(machine.folders)}
        onChange={(folder) => choose({ folder, inside: "" })}
      />
      <Input
        label="Subfolder"
        placeholder="None"
        value={wishes.inside ?? ""}
        suggestions={foldersUsedIn(plan.folder, machine, sessions)}
        onChange={(inside) => choose({ inside })}
      />
      {options && (
        <Select
          label="Level"
          value={plan.level}
          options={[["", `${options.usualLevel} (default)`], ...asOptions(options.levels)]}
          hint={levelMeaning(plan.level || options.usualLevel)}
          onChange={(level) => choose({ level })}
        />
      )}
      {options?.takesAnyModel ? (
        <Input
          label="Model"
          placeholder={USUAL_MODEL}
          maxLength={100}
          value={plan.model}
          suggestions={options.models}
          onChange={(model) => choose({ model })}
        />
      ) : (
        !!options?.models.length && (
          <Select
            label="Model"
            value={plan.model}
            options={[["", USUAL_MODEL], ...asOptions(options.models)]}
            onChange={(model) => choose({ model })}
          />
        )
      )}
      {plan.isBoxed ? (
        <p class="assurance">
          <Icon name="box" /> Runs in a box, without your credentials.
        </p>
      ) : (
        <Caution>
          Runs outside a box, with all that you can reach on {machine.name}.
          {plan.needsConfirm && " Your passkey must confirm it."}
        </Caution>
      )}
      {!machine.isOnline && <Caution>{machine.name} is offline. The start waits until it is back, or expires.</Caution>}
      <Composer
        draftKey="start"
        label="What should it do?"
        verb="Start"
        takesFiles={machine.takesStartFiles}
        onSend={start}
      />
    </>
  );
}

export function Start() {
  const { data, error } = useCell(machines);
  const wanted = useCell(chosen).machine;
  const machine = data?.find(({ id }) => id === wanted) ?? data?.find(({ isOnline }) => isOnline) ?? data?.[0];
  // Once shown, a machine stays chosen even if it goes offline.
  if (machine && machine.id !== wanted) chosen.value = { machine: machine.id };
  return (
    <Screen title="Start an agent">
      <Problem error={error} retry={machines.refresh} />
      {!data && !error && <Loading />}
      {data && !machine && (
        <Empty icon="machine" title="No machine to start it on">
          <ConnectHint />
        </Empty>
      )}
      {data && machine && (
        <div class="start">
          <Select
            label="Machine"
            value={machine.id}
            options={data.map(({ id, name, isOnline }) => [id, isOnline ? name : `${name} (offline)`])}
            onChange={(id) => chosen.set({ machine: id })}
          />
          <Particulars machine={machine} />
        </div>
      )}
    </Screen>
  );
}
