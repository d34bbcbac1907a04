import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const NEAR_PX = 60;

interface Props {
  /** When this changes, content has been added above. */
  oldest?: string;
  /** When this changes, the person has sent something and wants to see it. */
  jumpsAt: number;
  children: ComponentChildren;
}

/** Follows the end of a conversation, unless the person has scrolled away from it. */
export function Scroller({ oldest, jumpsAt, children }: Props) {
  const element = useRef<HTMLDivElement>(null);
  const before = useRef({ oldest, jumpsAt });
  const box = element.current;
  // Read before this render changes the content.
  const fromEnd = box ? box.scrollHeight - box.scrollTop - box.clientHeight : 0;
  useLayoutEffect(() => {
    const scroller = element.current;
    if (!scroller) return;
    const end = scroller.scrollHeight - scroller.clientHeight;
    if (fromEnd < NEAR_PX || jumpsAt !== before.current.jumpsAt) scroller.scrollTop = end;
    else if (oldest !== before.current.oldest) scroller.scrollTop = end - fromEnd;
    before.current = { oldest, jumpsAt };
  });
  return (
    <div class="scroller" ref={element}>
      <div class="column" role="log" aria-label="Conversation" aria-live="off">
        {children}
      </div>
    </div>
  );
}
