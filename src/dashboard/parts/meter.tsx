import type { JSX } from "preact";

interface Props {
  /** What the full width stands for, unless the parts add up to more. */
  whole: number;
  /** Laid end to end, by the class that draws each. */
  parts: Record<string, number>;
  /** Lines across the bar, likewise. */
  marks?: Record<string, number | undefined>;
  /** The same in words. */
  text: string;
  hint?: string;
}

export function Meter({ whole, parts, marks = {}, text, hint }: Props): JSX.Element {
  const sum = Object.values(parts).reduce((total, amount) => total + amount, 0);
  const scale = Math.max(whole, sum, Number.MIN_VALUE);
  const part = (amount: number): string => `${100 * Math.min(amount / scale, 1)}%`;
  return (
    <span class="meter" title={hint}>
      <span class="track" aria-hidden="true">
        {Object.entries(parts).map(
          ([kind, amount]) => amount > 0 && <i key={kind} class={kind} style={{ width: part(amount) }} />,
        )}
        {Object.entries(marks).map(
          ([kind, at]) => at !== undefined && <b key={kind} class={kind} style={{ left: part(at) }} />,
        )}
      </span>
      <span>{text}</span>
    </span>
  );
}
