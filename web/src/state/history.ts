// One session's events, fetched as they come.

import { useRef } from "preact/hooks";
import { get, hasStatus } from "../api/client";
import type { SessionPage } from "../api/types";
import { touches, useResource } from "./resource";

/** In the result, `more` says that there are older events. Null: the board knows no such session. */
async function extend(ref: string, earlier: SessionPage | null | undefined, wantsOlder: boolean) {
  const page = (query: object) => get<SessionPage>("/session", { ref, ...query });
  try {
    if (!earlier || earlier.events.length === 0) return await page({});
    let { events, more } = earlier;
    if (wantsOlder) {
      const older = await page({ before: events[0]?.session.seq });
      events = [...older.events, ...events];
      more = older.more;
    }
    const newer = await page({ after: events.at(-1)?.session.seq });
    // After a long absence, the newest page is worth more than all that came between.
    return newer.more ? await page({}) : { ...newer, events: [...events, ...newer.events], more };
  } catch (error) {
    if (hasStatus(error, 404)) return null;
    throw error;
  }
}

export function useHistory(ref: string) {
  const wantsOlder = useRef(false);
  const history = useResource<SessionPage | null>(
    ref,
    (earlier) => {
      const wanted = wantsOlder.current;
      wantsOlder.current = false;
      return extend(ref, earlier, wanted);
    },
    touches(ref),
  );
  const showOlder = () => {
    wantsOlder.current = true;
    return history.refresh();
  };
  return { ...history, showOlder };
}

/** Follows one command, once it has an id. */
export function useCommand(ref: string, id: string | undefined) {
  const load = async () => {
    if (!id) return undefined;
    const { commands } = await get<SessionPage>("/session", { ref, after: Number.MAX_SAFE_INTEGER });
    return commands.find((command) => command.id === id);
  };
  return useResource(`${ref} ${id}`, load, touches(ref)).data;
}
