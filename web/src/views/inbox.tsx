import { waitingIn } from "../model/attention";
import { counted } from "../model/words";
import { overview } from "../state/board";
import { useCell } from "../state/cell";
import { Screen } from "../ui/layout";
import { Empty, Loading, Problem } from "../ui/notices";
import { AttentionCards } from "./attention-card";

export function Inbox() {
  const { data, error } = useCell(overview);
  const sessions = data?.sessions.filter(({ state }) => state === "needs_you") ?? [];
  const unlisted = (data?.counts.needs_you ?? 0) - sessions.length;
  return (
    <Screen title="Inbox">
      <Problem error={error} retry={overview.refresh} />
      {!data && !error && <Loading />}
      {data && sessions.length === 0 && (
        <Empty icon="inbox" title="Nothing needs you">
          <p>
            Approvals and questions appear here. <a href="#/settings">Notifications</a> tell you when you are away.
          </p>
        </Empty>
      )}
      <AttentionCards waiting={waitingIn(sessions)} namesSession />
      {unlisted > 0 && <p class="hint">And {counted(unlisted, "more session")}, which follow as you answer these.</p>}
    </Screen>
  );
}
