import { useState } from "preact/hooks";
import { post } from "../../api/client";
import { useAction } from "../../ui/action";
import { Button } from "../../ui/button";
import { Copyable } from "../../ui/copyable";
import { Problem } from "../../ui/notices";
import { QrCode } from "../../ui/qr-code";
import { Time } from "../../ui/time";

const WARNINGS = {
  person: "Whoever opens it gets an account on this board.",
  device: "Whoever opens it can sign in as you, so show it to nobody.",
};

export function Invitation({ guest, verb }: { guest: "person" | "device"; verb: string }) {
  const [made, setMade] = useState<{ url: string; expires_at: string }>();
  const action = useAction();
  return (
    <>
      <Button
        isBusy={action.isBusy}
        onClick={() => action.run(async () => setMade(await post("/invitations", { for: guest })))}
      >
        {verb}
      </Button>
      <Problem error={action.error} />
      {made && (
        <div class="card invitation">
          <QrCode text={made.url} />
          <Copyable text={made.url} what="the link" />
          <p class="hint" role="status">
            This link works once, until <Time at={made.expires_at} as="clock" />. {WARNINGS[guest]}
          </p>
        </div>
      )}
    </>
  );
}
