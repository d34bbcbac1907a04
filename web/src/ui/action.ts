import { useRef, useState } from "preact/hooks";

export interface Action {
  isBusy: boolean;
  error: unknown;
  /** Does nothing while an earlier run is under way. */
  run(work: () => Promise<unknown>): Promise<void>;
  /** For a form's onSubmit. */
  submit(work: (fields: FormData, form: HTMLFormElement) => Promise<unknown>): (event: SubmitEvent) => void;
}

export function useAction(): Action {
  const [state, setState] = useState<{ isBusy: boolean; error: unknown }>({ isBusy: false, error: undefined });
  const isRunning = useRef(false);
  const run: Action["run"] = async (work) => {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true, error: undefined });
    let error: unknown;
    try {
      await work();
    } catch (thrown) {
      error = thrown;
    }
    isRunning.current = false;
    setState({ isBusy: false, error });
  };
  const submit: Action["submit"] = (work) => (event) => {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    run(() => work(new FormData(form), form));
  };
  return { ...state, run, submit };
}

export function textIn(fields: FormData, name: string): string {
  return String(fields.get(name) ?? "").trim();
}
