import { post, remove } from "../../api/client";
import type { Account } from "../../api/types";
import { counted } from "../../model/words";
import { createPasskey, passkeyIds } from "../../signing/passkeys";
import { fetchKeys, machines } from "../../state/board";
import { useCell } from "../../state/cell";
import { useResource } from "../../state/resource";
import { textIn, useAction } from "../../ui/action";
import { Button, Removal } from "../../ui/button";
import { Input } from "../../ui/fields";
import { Phrases, Section } from "../../ui/layout";
import { Problem } from "../../ui/notices";
import { Time } from "../../ui/time";
import { Invitation } from "./invitation";

export function Passkeys({ account }: { account: Account }) {
  const { data: keys = [], error, refresh } = useResource("keys", fetchKeys, (change) => change.machines);
  const paired = useCell(machines).data ?? [];
  const action = useAction();
  const add = action.submit(async (fields, form) => {
    await post("/keys", { key: await createPasskey(account.name, passkeyIds(keys)), name: textIn(fields, "name") });
    form.reset();
    await refresh();
  });
  return (
    <Section title="Passkeys" lead="A passkey signs you in, and signs commands for the machines that trust it.">
      <Problem error={error} retry={refresh} />
      <ul class="card items">
        {keys.map(({ id, name, key, created_at }) => {
          const lacking = paired.filter((machine) => !machine.keys.includes(id)).length;
          return (
            <li key={id} class="item">
              <div>
                <strong>{name}</strong>
                <Phrases
                  of={[
                    key.type === "device" && "Device key",
                    id === account.key_id && "Signed this browser in",
                    <Time key="time" at={created_at} />,
                    lacking > 0 && <a href="#/machines">Not trusted by {counted(lacking, "machine")}</a>,
                  ]}
                />
              </div>
              {keys.length > 1 && (
                <Removal
                  verb="Remove"
                  subject={name}
                  consequence="Browsers that it signed in are signed out. A machine trusts it until you run “garth control keys rm” there."
                  remove={() => remove("/keys", id).then(refresh)}
                />
              )}
            </li>
          );
        })}
      </ul>
      <form class="inline" onSubmit={add}>
        <Input label="Another passkey, from this browser" name="name" placeholder="Its name" required maxLength={80} />
        <Button label="Create the passkey" isBusy={action.isBusy}>
          Create
        </Button>
      </form>
      <Problem error={action.error} />
      <Invitation guest="device" verb="Add a phone or another device" />
    </Section>
  );
}
