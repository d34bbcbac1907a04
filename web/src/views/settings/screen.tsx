import type { Account } from "../../api/types";
import { signOut } from "../../state/board";
import { useAction } from "../../ui/action";
import { Button } from "../../ui/button";
import { Screen, Section } from "../../ui/layout";
import { Problem } from "../../ui/notices";
import { Invitation } from "./invitation";
import { Notifications } from "./notifications";
import { Passkeys } from "./passkeys";
import { Tokens } from "./tokens";

export function Settings({ account }: { account: Account }) {
  const leaving = useAction();
  return (
    <Screen title="Settings">
      <div class="card item">
        <div>
          <strong>{account.name}</strong>
          <p class="hint">{account.is_owner ? "Owner of this board" : "Member of this board"}</p>
        </div>
        <Button isBusy={leaving.isBusy} onClick={() => leaving.run(signOut)}>
          Sign out
        </Button>
        <Problem error={leaving.error} />
      </div>
      <Notifications />
      <Passkeys account={account} />
      <Tokens />
      {account.is_owner && (
        <Section
          title="People"
          lead="Each person has an account of their own, and sees none of your sessions or machines."
        >
          <Invitation guest="person" verb="Invite a person" />
        </Section>
      )}
    </Screen>
  );
}
