import type { JSX } from "preact";
import type { Usage } from "../../protocol/schemas/common.ts";
import type { History } from "../../protocol/schemas/nodes.ts";
import { MEASURES, type Measure } from "../measures.ts";
import { Chart } from "./chart.tsx";
import { Card } from "./layout.tsx";
import { Empty } from "./notices.tsx";

export interface Limit {
  readonly label: string;
  readonly colour: string;
  readonly amount: number;
}

interface Props {
  /** A node or a container. */
  of: { history?: History; usage?: Usage; startedAt?: number };
  limitsOf(measure: Measure): Limit[];
}

/** Peak use over time, against the limits that hold now. */
export function UsageCharts({ of: { history = [], usage, startedAt = 0 }, limitsOf }: Props): JSX.Element {
  const points =
    usage === undefined
      ? history
      : [...history, { at: Math.max(Date.now(), (history.at(-1)?.at ?? 0) + 1000), ...usage }];
  return (
    <div class="pair">
      {MEASURES.map((measure) => (
        <Card key={measure.key} title={`${measure.title} use`}>
          {points.length < 2 ? (
            <Empty>Nothing has been measured yet. Use comes with the agent's heartbeats.</Empty>
          ) : (
            <Chart
              measure={measure}
              instants={points.map(({ at }) => Math.max(at, startedAt))}
              series={[
                { label: "Peak use", colour: "used", shape: "area", values: points.map((point) => point[measure.key]) },
                ...limitsOf(measure).map(({ amount, ...limit }) => ({
                  ...limit,
                  shape: "limit" as const,
                  values: points.map(() => amount),
                })),
              ]}
            />
          )}
        </Card>
      ))}
    </div>
  );
}
