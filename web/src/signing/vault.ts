// Where day keys are kept. IndexedDB alone can hold a key whose bytes no script may read.

import type { Assertion } from "../api/types";

const STORE = "day-keys";

export interface DayKey {
  key: CryptoKey;
  grant: Assertion & { str: string };
  from: number;
  until: number;
}

function transact<T>(mode: IDBTransactionMode, act: (store: IDBObjectStore) => IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const fail = () => reject(new Error("This browser would not store a signing key. Let this site store data."));
    const opening = indexedDB.open("garth", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE, { keyPath: "grant.cred" });
    opening.onerror = fail;
    opening.onsuccess = () => {
      const transaction = opening.result.transaction(STORE, mode);
      const request = act(transaction.objectStore(STORE));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = fail;
      opening.result.close();
    };
  });
}

export function storedDayKeys(): Promise<DayKey[]> {
  return transact("readonly", (store) => store.getAll());
}

/** Replaces the one that the same passkey vouched for. */
export async function storeDayKey(dayKey: DayKey): Promise<void> {
  await transact("readwrite", (store) => store.put(dayKey));
}

export function forgetDayKeys(): Promise<void> {
  return transact("readwrite", (store) => store.clear());
}
