import { useState } from "preact/hooks";
import { get, post, remove } from "../../api/client";
import type { Token } from "../../api/types";
import { useResource } from "../../state/resource";
import { textIn, useAction } from "../../ui/action";
import { Button, Removal } from "../../ui/button";
import { Copyable } from "../../ui/copyable";
import { Input } from "../../ui/fields";
import { Phrases, Section } from "../../ui/layout";
import { Problem } from "../../ui/notices";
import { Time } from "../../ui/time";

const KINDS = {
  sink: { name: "Sends events", loss: "Whatever uses it can send no more events." },
  browser: { name: "Browser", loss: "That browser is signed out." },
};

export function Tokens() {
  const { data, error, refresh } = useResource("tokens", () => get<{ tokens: Token[] }>("/tokens"));
  const [made, setMade] = useState<{ id: string; token: string }>();
  const action = useAction();
  const create = action.submit(async (fields, form) => {
    setMade(await post("/tokens", { name: textIn(fields, "name") }));
    form.reset();
    await refresh();
  });
  return (
    <Section
      title="Tokens"
      lead="The browsers that are signed in, and whatever may send events. No token can sign a command."
    >
      <Problem error={error} retry={refresh} />
      <ul class="card items">
        {data?.tokens.map(({ id, kind, name, created_at, is_this }) => (
          <li key={id} class="item">
            <div>
              <strong>{name}</strong>
              <Phrases of={[is_this ? "This browser" : KINDS[kind].name, <Time key="time" at={created_at} />]} />
            </div>
            {!is_this && (
              <Removal
                verb="Revoke"
                subject={name}
                consequence={KINDS[kind].loss}
                remove={() => remove("/tokens", id).then(refresh)}
              />
            )}
          </li>
        ))}
      </ul>
      <form class="inline" onSubmit={create}>
        <Input label="New token for sending events" name="name" placeholder="Its name" required maxLength={80} />
        <Button label="Create the token" isBusy={action.isBusy}>
          Create
        </Button>
      </form>
      <Problem error={action.error} />
      {made && data?.tokens.some(({ id }) => id === made.id) && (
        <div class="card stack">
          <p role="status">Copy it now. It is shown only this once.</p>
          <Copyable text={made.token} what="the token" />
          <p class="hint">
            Give it to <code>garth sink add {location.origin} --token -</code>
          </p>
        </div>
      )}
    </Section>
  );
}
