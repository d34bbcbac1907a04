import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";

export function Screen({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="screen">
      <div class="column">
        <h1>{title}</h1>
        {children}
      </div>
    </div>
  );
}

export function Section({ title, lead, children }: { title: string; lead?: string; children: ComponentChildren }) {
  const id = useId();
  return (
    <section class="section" aria-labelledby={id}>
      <h2 id={id}>{title}</h2>
      {lead && <p class="lead">{lead}</p>}
      {children}
    </section>
  );
}

/** One row of a `<dl class="facts">`, left out if there is nothing to say. */
export function Fact({ name, children }: { name: string; children: ComponentChildren }) {
  if (!children) return null;
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

/** Short phrases on one line. Each is isolated, so that none can turn its neighbours around. */
export function Phrases({ of }: { of: ComponentChildren[] }) {
  return <span class="phrases">{of.map((phrase) => (phrase ? <bdi>{phrase}</bdi> : null))}</span>;
}
