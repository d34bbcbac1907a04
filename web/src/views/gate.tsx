// The screens before the board proper.

import type { ComponentChildren } from "preact";
import { post } from "../api/client";
import type { Me } from "../api/types";
import { assert } from "../signing/passkeys";
import { loadBoard } from "../state/board";
import { route } from "../state/route";
import { useAction } from "../ui/action";
import { Button } from "../ui/button";
import { Caution, Problem } from "../ui/notices";

export function Gate({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <main class="gate">
      <img src="/icon.svg" alt="garth" width="52" height="52" />
      <h1>{title}</h1>
      {children}
    </main>
  );
}

/** Shows its children only where a passkey can work. */
export function WithPasskeys({ board, children }: { board: Me; children: ComponentChildren }) {
  if (!isSecureContext || !`.${location.hostname}`.endsWith(`.${board.rp_id}`)) {
    return (
      <Caution>
        Passkeys work only at the board's own address, over HTTPS or on localhost. Open{" "}
        <a href={new URL(location.hash, board.url).href}>{board.url}</a>.
      </Caution>
    );
  }
  if (!("PublicKeyCredential" in window))
    return <Caution>This browser has no passkeys. Open the link in your device's main browser.</Caution>;
  return <>{children}</>;
}

async function signIn(): Promise<void> {
  const { challenge } = await post<{ challenge: string }>("/challenge");
  // Any other text might be a command, or a day key's grant.
  if (!/^garth_[0-9a-f]+$/.test(challenge)) throw new Error("The board's challenge is not one for signing in.");
  await post("/signin", { challenge, assertion: await assert(challenge) });
  await loadBoard();
}

export function SignIn({ board }: { board: Me }) {
  const action = useAction();
  const isPairing = route.value.screen === "pair";
  return (
    <Gate title="Sign in to garth">
      <p class="lead">
        {isPairing ? "A machine is waiting to pair. Sign in to see it." : "Every agent on every machine."}
      </p>
      <WithPasskeys board={board}>
        <Button look="primary" icon="key" isBusy={action.isBusy} onClick={() => action.run(signIn)}>
          Sign in with a passkey
        </Button>
      </WithPasskeys>
      <Problem error={action.error} />
      <p class="hint">
        No passkey yet? Open the link that the board printed when it first started, or ask its owner for an invitation.
      </p>
    </Gate>
  );
}
