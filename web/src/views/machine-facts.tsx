import { type Hello, isBoxed } from "../model/machine";
import { agentName, modeMeaning } from "../model/words";
import { Exact } from "../ui/exact";
import { Fact } from "../ui/layout";

/** What a machine lets this board do. */
export function MachineFacts({ hello }: { hello: Hello }) {
  return (
    <>
      <Fact name="Mode">
        <strong>{hello.mode || "not stated"}</strong>
        <p class="hint">{modeMeaning(hello.mode)}</p>
      </Fact>
      <Fact name="Folders">
        {hello.folders.length === 0 && "None named"}
        {hello.folders.map((folder) => (
          <p key={folder}>
            <Exact text={folder} /> {!isBoxed(hello, folder) && <span class="tag warning">outside a box</span>}
          </p>
        ))}
      </Fact>
      <Fact name="Agents">{hello.harnesses.map(agentName).join(", ") || "None installed"}</Fact>
      <Fact name="Accounts">{hello.accounts.map(({ label }) => label).join(", ")}</Fact>
      <Fact name="Version">{hello.version}</Fact>
    </>
  );
}
