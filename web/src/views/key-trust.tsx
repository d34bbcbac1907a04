import { useState } from "preact/hooks";
import type { NamedKey } from "../api/types";
import type { Machine } from "../model/machine";
import { fateOf, hasFailed, readSent } from "../model/sent";
import { KEYS_SESSION, send } from "../signing/commands";
import { fingerprintOf, ownFingerprintOf } from "../signing/fingerprints";
import { useCommand } from "../state/history";
import { useResource } from "../state/resource";
import { textIn, useAction } from "../ui/action";
import { Button } from "../ui/button";
import { Input } from "../ui/fields";
import { Problem } from "../ui/notices";

function TrustForm({ machine, named }: { machine: Machine; named: NamedKey }) {
  const action = useAction();
  const [commandId, setCommandId] = useState<string>();
  const command = useCommand(KEYS_SESSION, commandId);
  const sent = command && readSent(command);
  const failure = sent && hasFailed(sent) && fateOf(sent);
  const { data: own } = useResource(
    `${named.key.id}.${named.key.spki}`,
    () => ownFingerprintOf(named.key),
    () => false,
  );
  // Typed and not compared, since a person who compares can skip it.
  const add = action.submit(async (fields) => {
    const given = own ?? textIn(fields, "code").toLowerCase().replaceAll(/[\s-]/g, "");
    if (given !== (await fingerprintOf(named.key)))
      throw new Error(
        "That is not this key's code. If you typed it right, the key is not yours: remove it in Settings.",
      );
    const order = { kind: "key.add", key: named.key, name: named.name } as const;
    setCommandId(await send(machine, KEYS_SESSION, order, { confirms: true }));
  });

  if (commandId && !failure) {
    return (
      <p class="hint" role="status">
        Sent to the machine.
      </p>
    );
  }
  return (
    <form class="untrusted" onSubmit={add}>
      {own && (
        <p class="hint">
          Its code is <code>{own.match(/.{4}/g)?.join(" ")}</code>. Type that on a device whose passkey this machine
          trusts, or confirm here with such a passkey.
        </p>
      )}
      {own === null && (
        <Input
          label={`Code of ${named.name}`}
          name="code"
          required
          hint="The browser that made the key shows it on this screen."
        />
      )}
      <Button icon="key" label={`Trust ${named.name} on ${machine.name}`} isBusy={action.isBusy}>
        Trust
      </Button>
      <Problem error={action.error ?? failure} />
    </form>
  );
}

export function KeyTrust({ machine, named }: { machine: Machine; named: NamedKey }) {
  if (machine.keys.includes(named.id)) return <p>{named.name}</p>;
  return (
    <div class="untrusted">
      <p>
        {named.name} <span class="tag warning">not trusted yet</span>
      </p>
      {named.key.type !== "device" || machine.takesDeviceKeys ? (
        <TrustForm machine={machine} named={named} />
      ) : (
        <p class="hint">This machine takes no device keys. Update it first.</p>
      )}
    </div>
  );
}
