import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const NEAR_PX = 40;

interface Props {
  /** When this changes, content has been added above. */
  oldest?: string;
  /** When this changes, the person has sent something and wants to see it. */
  jumpsAt?: string;
  children: ComponentChildren;
}

function distanceFromEnd(box: HTMLElement | null): number {
  return box ? box.scrollHeight - box.scrollTop - box.clientHeight : 0;
}

/** Follows the end of a conversation, until the person scrolls up or opens something. */
export function Scroller({ oldest, jumpsAt, children }: Props) {
  const element = useRef<HTMLDivElement>(null);
  const isFollowing = useRef(true);
  // Read before this render changes the content.
  const distance = useRef(0);
  distance.current = distanceFromEnd(element.current);

  useLayoutEffect(() => {
    const box = element.current;
    if (!box) return;
    let top = 0;
    box.onscroll = () => {
      isFollowing.current = distanceFromEnd(box) < NEAR_PX || (isFollowing.current && box.scrollTop >= top);
      top = box.scrollTop;
    };
    box.onclick = ({ target }) => {
      if (target instanceof Element && target.closest("summary, .unfold")) isFollowing.current = false;
    };
    const observer = new ResizeObserver(() => {
      if (isFollowing.current) box.scrollTop = box.scrollHeight;
      else isFollowing.current = distanceFromEnd(box) < 1;
    });
    for (const one of [box, ...box.children]) observer.observe(one);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    const box = element.current;
    if (box && oldest) box.scrollTop = box.scrollHeight - box.clientHeight - distance.current;
  }, [oldest]);

  useLayoutEffect(() => {
    isFollowing.current = true;
    element.current?.scrollTo(0, element.current.scrollHeight);
  }, [jumpsAt]);

  return (
    <div class="scroller" ref={element}>
      <div class="column" role="log" aria-label="Conversation" aria-live="off">
        {children}
      </div>
    </div>
  );
}
