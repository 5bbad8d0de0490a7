/** How full a node or the cluster is. */
import type { JSX } from "preact";
import type { Usage } from "../../protocol/schemas/common.ts";
import type { Measure } from "../measures.ts";
import { Meter } from "./meter.tsx";

export interface Load {
  readonly capacity: Usage;
  readonly guaranteed: Usage;
  readonly opportunistic: Usage;
  readonly used?: Usage;
}

export const LOAD_KEYS = { guaranteed: "Guaranteed", opportunistic: "Opportunistic", used: "In use" };

export function allocated({ guaranteed, opportunistic }: Load, { key }: Measure): number {
  return guaranteed[key] + opportunistic[key];
}

export function LoadMeter({ load, measure }: { load: Load; measure: Measure }): JSX.Element {
  const { key, format } = measure;
  const [capacity, total] = [load.capacity[key], allocated(load, measure)];
  return (
    <Meter
      whole={capacity}
      parts={{ guaranteed: load.guaranteed[key], opportunistic: load.opportunistic[key] }}
      marks={{ capacity: total > capacity ? capacity : undefined, used: load.used?.[key] }}
      text={`${format(total)} of ${format(capacity)}`}
      hint={load.used && `The green mark is what is in use: ${format(load.used[key])}`}
    />
  );
}
