import { get, hasStatus, post } from "../api/client";
import type { Pairing } from "../api/types";
import { readHello } from "../model/machine";
import { assert, passkeyIds } from "../signing/passkeys";
import { fetchKeys, machines } from "../state/board";
import { useResource } from "../state/resource";
import { useAction } from "../ui/action";
import { Button } from "../ui/button";
import { Exact } from "../ui/exact";
import { Fact, Screen } from "../ui/layout";
import { Empty, Loading, Problem } from "../ui/notices";
import { Time } from "../ui/time";
import { MachineFacts } from "./machine-facts";

async function approve({ machine, code }: Pairing): Promise<void> {
  const proof = await assert(`sessionpipe.pair:${machine}:${code}`, passkeyIds(await fetchKeys()));
  await post("/pairing", { code, proof });
  await machines.refresh();
  location.replace("#/machines");
}

function Request({ pairing }: { pairing: Pairing }) {
  const action = useAction();
  const hello = readHello(pairing.request);
  return (
    <>
      <div class="card check">
        <p>Does your machine's terminal show these digits?</p>
        <p class="digits">
          <span>{pairing.check.slice(0, 3)}</span>
          <span>{pairing.check.slice(3)}</span>
        </p>
        <p class="hint">If they differ, or someone sent you this link, don't pair.</p>
      </div>
      <dl class="card facts">
        <Fact name="Name">
          <Exact text={hello.name} />
        </Fact>
        <Fact name="Asked from">{pairing.from}</Fact>
        <MachineFacts hello={hello} />
        <Fact name="Link expires">
          <Time at={pairing.expires_at} as="clock" />
        </Fact>
      </dl>
      <Problem error={action.error} />
      <div class="answers">
        <a class="button" href="#/">
          Don't pair
        </a>
        <Button look="primary" icon="key" isBusy={action.isBusy} onClick={() => action.run(() => approve(pairing))}>
          They match: pair
        </Button>
      </div>
    </>
  );
}

export function Pair({ code }: { code: string }) {
  const { data, error, refresh } = useResource(
    code,
    () => get<Pairing>("/pairing", { code }),
    () => false,
  );
  return (
    <Screen title="Pair a machine">
      {hasStatus(error, 404) ? (
        <Empty icon="machine" title="This link has been used, or has expired">
          <p>
            Run <code>garth connect</code> on the machine again, and open the new link.
          </p>
        </Empty>
      ) : (
        <Problem error={error} retry={refresh} />
      )}
      {data ? <Request pairing={data} /> : !error && <Loading />}
    </Screen>
  );
}
