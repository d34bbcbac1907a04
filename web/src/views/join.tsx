import { hasStatus, post } from "../api/client";
import type { Me } from "../api/types";
import { deviceName } from "../model/words";
import { createPasskey } from "../signing/passkeys";
import { dropAccount, loadBoard } from "../state/board";
import { useResource } from "../state/resource";
import { textIn, useAction } from "../ui/action";
import { Button } from "../ui/button";
import { Input } from "../ui/fields";
import { Problem } from "../ui/notices";
import { Gate, WithPasskeys } from "./gate";

interface Invitation {
  account: { id: string; name: string } | null;
}

export function Join({ board, invite }: { board: Me; invite: string }) {
  const { data, error, refresh } = useResource(
    invite,
    () => post<Invitation>("/invitation", { invite }),
    () => false,
  );
  const action = useAction();

  if (hasStatus(error, 404)) {
    return (
      <Gate title="This link has been used, or has expired">
        <p class="lead">
          If it was you who used it, <a href="#/">go to the board</a>. Otherwise, ask for a new one.
        </p>
      </Gate>
    );
  }
  if (!data) {
    return error ? (
      <Gate title="The invitation can't be read">
        <Problem error={error} retry={refresh} />
      </Gate>
    ) : null;
  }

  const enrol = action.submit(async (fields) => {
    const name = data.account ? undefined : textIn(fields, "name");
    const key = await createPasskey(data.account?.name ?? name ?? "");
    await post("/enrol", { invite, name, key, key_name: textIn(fields, "key_name") });
    await dropAccount();
    await loadBoard();
    // A passkey that joins an account is trusted by none of its machines yet.
    location.replace(data.account ? "#/machines" : "#/");
  });
  return (
    <Gate title={data.account ? `Add this device for ${data.account.name}` : "Welcome to garth"}>
      <p class="lead">
        A passkey signs you in, and signs each command that you send. Your machines check it themselves.
      </p>
      <WithPasskeys board={board}>
        <form class="stack" onSubmit={enrol}>
          {!data.account && <Input label="Your name" name="name" required maxLength={80} />}
          <Input label="Name for this passkey" name="key_name" defaultValue={deviceName()} required maxLength={80} />
          <Button look="primary" icon="key" isBusy={action.isBusy}>
            Create a passkey
          </Button>
        </form>
      </WithPasskeys>
      <Problem error={action.error} />
      <p class="hint">
        Does this device have your passkey already? <a href="#/">Use that instead</a>.
      </p>
    </Gate>
  );
}
