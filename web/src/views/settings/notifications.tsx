import { useState } from "preact/hooks";
import { get, post, remove } from "../../api/client";
import type { Target } from "../../api/types";
import { me } from "../../state/board";
import { canPush, startPush } from "../../state/push";
import { useResource } from "../../state/resource";
import { textIn, useAction } from "../../ui/action";
import { Button, Removal } from "../../ui/button";
import { Input } from "../../ui/fields";
import { Section } from "../../ui/layout";
import { Problem } from "../../ui/notices";

// The board tries a target after it has answered, and only then knows of a failure.
const TEST_PATIENCE_MS = [1000, 4000, 12_000];

export function Notifications() {
  const { data, error, refresh } = useResource("targets", () => get<{ targets: Target[] }>("/notifications"));
  const [hasTested, setTested] = useState(false);
  const action = useAction();
  const targets = data?.targets ?? [];
  const addPush = () => action.run(() => startPush(me.value.data?.push_key ?? "").then(refresh));
  const addWebhook = action.submit(async (fields, form) => {
    await post("/notifications", { kind: "webhook", url: textIn(fields, "url") });
    form.reset();
    await refresh();
  });
  const test = () =>
    action.run(async () => {
      await post("/notifications/test");
      setTested(true);
      for (const delay of TEST_PATIENCE_MS) setTimeout(refresh, delay);
    });

  return (
    <Section title="Notifications" lead="Hear when a session needs you, even with this page closed.">
      <Problem error={error} retry={refresh} />
      <ul class="card items">
        {targets.map(({ id, kind, host, error: failure }) => (
          <li key={id} class="item">
            <div>
              <strong>{kind === "push" ? "Push" : "Webhook"}</strong>
              <p class="hint">{host}</p>
              {failure && <p class="hint failure">The last one failed: {failure}</p>}
            </div>
            <Removal
              verb="Remove"
              subject={host}
              consequence="Nothing more is sent there."
              remove={() => remove("/notifications", id).then(refresh)}
            />
          </li>
        ))}
      </ul>
      <div class="buttons">
        {canPush && (
          <Button isBusy={action.isBusy} onClick={addPush}>
            Notify this device
          </Button>
        )}
        {targets.length > 0 && (
          <Button isBusy={action.isBusy} onClick={test}>
            Send a test
          </Button>
        )}
        <span class="hint" role="status">
          {hasTested && "The test is on its way."}
        </span>
      </div>
      {!canPush && (
        <p class="hint">This browser has no push. On an iPhone, add the page to the Home Screen and open it there.</p>
      )}
      <form class="inline" onSubmit={addWebhook}>
        <Input label="Webhook, such as an ntfy topic" name="url" placeholder="https://" inputMode="url" required />
        <Button label="Add the webhook" isBusy={action.isBusy}>
          Add
        </Button>
      </form>
      <Problem error={action.error} />
    </Section>
  );
}
