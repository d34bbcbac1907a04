import { useRef, useState } from "preact/hooks";
import { fileSize } from "../model/words";
import { faultIn } from "../signing/attachments";
import { LONGEST_TEXT } from "../signing/commands";
import { type Draft, drafts } from "../state/drafts";
import { useAction } from "../ui/action";
import { Button } from "../ui/button";
import { Problem } from "../ui/notices";

const BLANK: Draft = { text: "", files: [] };

interface Props {
  draftKey: string;
  label: string;
  /** Written on the button. Without it, the button is an arrow. */
  verb?: string;
  takesFiles: boolean;
  onSend: (draft: Draft) => Promise<unknown>;
}

function faultOf({ text, files }: Draft, takesFiles: boolean): string | undefined {
  if (text.length > LONGEST_TEXT) return "A message takes up to 20,000 characters. Shorten it, or attach it as a file.";
  if (files.length > 0 && !takesFiles) return "This machine takes no files here. Remove them, or update the machine.";
  return faultIn(files);
}

export function Composer({ draftKey, label, verb, takesFiles, onSend }: Props) {
  const [draft, setDraft] = useState(drafts.get(draftKey) ?? BLANK);
  const action = useAction();
  const picker = useRef<HTMLInputElement>(null);
  const fault = faultOf(draft, takesFiles);

  const edit = (change: Partial<Draft>) => {
    const edited = { ...(drafts.get(draftKey) ?? BLANK), ...change };
    drafts.set(draftKey, edited);
    setDraft(edited);
  };
  const attach = (event: Event, files: FileList | null | undefined) => {
    if (!files?.length) return;
    event.preventDefault();
    if (!action.isBusy) edit({ files: [...draft.files, ...files] });
  };
  const submit = action.submit(async () => {
    if (fault) return;
    if (draft.text.trim() === "") throw new Error("Write a message first.");
    await onSend(draft);
    edit(BLANK);
  });

  return (
    <form
      class="composer"
      onSubmit={submit}
      onDragOver={(event) => event.dataTransfer?.types.includes("Files") && event.preventDefault()}
      onDrop={(event) => attach(event, event.dataTransfer?.files)}
    >
      <Problem error={fault ?? action.error} />
      <div class="well">
        {draft.files.length > 0 && (
          <ul class="files" aria-label="Attachments">
            {draft.files.map((file, at) => (
              <li key={file}>
                <bdi>{file.name}</bdi> <small>{fileSize(file.size)}</small>
                <Button
                  look="quiet"
                  icon="close"
                  label={`Remove ${file.name}`}
                  isBusy={action.isBusy}
                  onClick={() => edit({ files: draft.files.toSpliced(at, 1) })}
                />
              </li>
            ))}
          </ul>
        )}
        <textarea
          aria-label={label}
          aria-keyshortcuts="Control+Enter Meta+Enter"
          placeholder={label}
          rows={2}
          value={draft.text}
          readOnly={action.isBusy}
          onInput={(event) => edit({ text: event.currentTarget.value })}
          onPaste={(event) => !event.clipboardData?.getData("text/plain") && attach(event, event.clipboardData?.files)}
          onKeyDown={(event) => {
            if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.form?.requestSubmit();
          }}
        />
        {takesFiles && <Button look="quiet" icon="clip" label="Attach files" onClick={() => picker.current?.click()} />}
        <Button look="primary" icon={verb ? undefined : "send"} label={verb ?? "Send"} isBusy={action.isBusy}>
          {verb}
        </Button>
      </div>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={(event) => {
          attach(event, event.currentTarget.files);
          event.currentTarget.value = "";
        }}
      />
    </form>
  );
}
