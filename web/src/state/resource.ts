import { useLayoutEffect, useMemo } from "preact/hooks";
import { changes } from "../api/live";
import type { Change } from "../api/types";
import { Cell, useCell } from "./cell";

export interface Loaded<T> {
  data?: T;
  error?: unknown;
}

/** Something that the board holds. After a failure, the last good copy stays beside the error. */
export class Resource<T> extends Cell<Loaded<T>> {
  private loading?: Promise<void>;
  private isStale = false;
  private era = 0;

  constructor(private readonly load: (earlier?: T) => Promise<T>) {
    super({});
  }

  /** Loads at once; calls made meanwhile share one further load. */
  readonly refresh = (): Promise<void> => {
    this.isStale = true;
    this.loading ??= this.catchUp();
    return this.loading;
  };

  /** Also disowns a load under way, which may be another account's. */
  clear(): void {
    this.era++;
    this.set({});
  }

  private async catchUp(): Promise<void> {
    while (this.isStale) {
      this.isStale = false;
      const era = this.era;
      const loaded = await this.load(this.value.data).then(
        (data) => ({ data }),
        (error) => ({ data: this.value.data, error }),
      );
      if (era === this.era) this.set(loaded);
    }
    this.loading = undefined;
  }
}

/** Loads anew when `key` changes, and again at each change that concerns it. */
export function useResource<T>(
  key: string,
  load: (earlier?: T) => Promise<T>,
  isConcerned: (change: Change) => boolean = (change) => change.sessions === null,
): Loaded<T> & { refresh: () => Promise<void> } {
  const [resource, concerns] = useMemo(() => [new Resource(load), isConcerned] as const, [key]);
  useLayoutEffect(() => {
    resource.refresh();
    return changes.listen((change) => concerns(change) && resource.refresh());
  }, [resource, concerns]);
  return { ...useCell(resource), refresh: resource.refresh };
}

export function touchesSessions(change: Change): boolean {
  return change.sessions?.length !== 0;
}

export function touches(ref: string): (change: Change) => boolean {
  return (change) => change.sessions?.includes(ref) ?? true;
}
