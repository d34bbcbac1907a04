import { useLayoutEffect, useState } from "preact/hooks";

export class Channel<T> {
  private readonly listeners = new Set<(value: T) => void>();

  /** Returns what ends the listening. */
  listen(listener: (value: T) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  send(value: T): void {
    for (const listener of [...this.listeners]) listener(value);
  }
}

/** A value that components can follow. */
export class Cell<T> extends Channel<T> {
  constructor(public value: T) {
    super();
  }

  set(value: T): void {
    if (value === this.value) return;
    this.value = value;
    this.send(value);
  }
}

export function useCell<T>(cell: Cell<T>): T {
  const [, show] = useState(() => cell.value);
  useLayoutEffect(() => {
    show(() => cell.value);
    return cell.listen((value) => show(() => value));
  }, [cell]);
  return cell.value;
}
