/** The blocks that pages are built of. */
import type { ComponentChildren, JSX } from "preact";
import { useEffect } from "preact/hooks";

interface HeadingProps {
  title: string;
  /** The pages above this one: the address of each, by its name. */
  trail?: Record<string, string>;
  badge?: BadgeProps;
  /** Buttons. */
  children?: ComponentChildren;
}

/** Names the tab too. */
export function Heading({ title, trail, badge, children }: HeadingProps): JSX.Element {
  useEffect(() => {
    document.title = `${title} · Heddle`;
  }, [title]);
  return (
    <div class="heading">
      {trail && (
        <nav aria-label="Pages above this one">
          {Object.entries(trail).map(([text, href]) => (
            <a key={href} href={href}>
              {text}
            </a>
          ))}
        </nav>
      )}
      <h1 class={title.length > 60 ? "long" : undefined}>{title}</h1>
      {badge && <Badge {...badge} />}
      <div class="controls">{children}</div>
    </div>
  );
}

interface CardProps {
  title: string;
  /** Beside the title. */
  controls?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, controls, children }: CardProps): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      <div class="card-top">
        <h2>{title}</h2>
        <div class="controls">{controls}</div>
      </div>
      {children}
    </section>
  );
}

export type FactList = Record<string, ComponentChildren>;

/** Leaves out those that have no value. */
export function Facts({ facts }: { facts: FactList }): JSX.Element {
  return (
    <dl class="card facts">
      {Object.entries(facts)
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

interface BadgeProps {
  state: string;
  text?: string;
}

/** The style sheet gives each state its colour. */
export function Badge({ state, text = state }: BadgeProps): JSX.Element {
  return (
    <span class="badge" data-state={state}>
      {text}
    </span>
  );
}

/** Says what each colour or sign means: the class that draws it, and the words. */
export function Legend({ keys }: { keys: Record<string, string> }): JSX.Element {
  return (
    <ul class="legend">
      {Object.entries(keys).map(([kind, meaning]) => (
        <li key={kind}>
          <i class={`swatch ${kind}`} />
          {meaning}
        </li>
      ))}
    </ul>
  );
}
