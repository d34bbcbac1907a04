import { useState } from "preact/hooks";
import { Button } from "./button";

/** A command, a link or a token, to be taken elsewhere. */
export function Copyable({ text, what }: { text: string; what: string }) {
  const [result, setResult] = useState<{ text: string; word: string }>();
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => setResult({ text, word: "Copied" }),
      () => setResult({ text, word: "Select it by hand" }),
    );
  return (
    <div class="copyable">
      <code>{text}</code>
      <Button look="quiet" label={`Copy ${what}`} onClick={copy}>
        <span role="status">{result?.text === text ? result.word : "Copy"}</span>
      </Button>
    </div>
  );
}
