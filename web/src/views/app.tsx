import { useEffect } from "preact/hooks";
import { loadBoard, me } from "../state/board";
import { useCell } from "../state/cell";
import { route } from "../state/route";
import { Problem } from "../ui/notices";
import { Gate, SignIn } from "./gate";
import { Join } from "./join";
import { Shell } from "./shell";

const RETRY_MS = 3000;

export function App() {
  const { data, error } = useCell(me);
  const { screen, subject } = useCell(route);
  useEffect(() => {
    if (!error) return;
    const timer = setTimeout(loadBoard, RETRY_MS);
    return () => clearTimeout(timer);
  }, [error]);

  if (!data) {
    return error ? (
      <Gate title="The board is out of reach">
        <Problem error={error} retry={loadBoard} />
      </Gate>
    ) : null;
  }
  if (screen === "join") return <Join key={subject} board={data} invite={subject} />;
  return data.account ? <Shell key={data.account.id} account={data.account} /> : <SignIn board={data} />;
}
