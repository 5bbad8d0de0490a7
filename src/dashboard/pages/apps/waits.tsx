import type { JSX } from "preact";
import type { Explanation, Wait } from "../../../client/index.ts";
import {
  counted,
  describeProspects,
  describeWait,
  othersWaiting,
  rejectionsOf,
} from "../../../client/wording/index.ts";
import { Card } from "../../parts/layout.tsx";

/** Why each ask waits, from the scheduler's own filters. */
export function Waits({ explanation: { asks, more } }: { explanation: Explanation }): JSX.Element {
  return (
    <Card title="Why it waits">
      {asks.map((wait, i) => (
        <Reason key={`${wait.name} ${wait.container} ${wait.execution}`} wait={wait} isOpen={i === 0} />
      ))}
      {more > 0 && <p class="quiet">{othersWaiting(more)}</p>}
    </Card>
  );
}

function Reason({ wait, isOpen }: { wait: Wait; isOpen: boolean }): JSX.Element {
  return (
    <details class="wait" open={isOpen}>
      <summary>{describeWait(`Ask ${wait.name}`, wait)}</summary>
      <p>{describeProspects(wait).join(" ")}</p>
      <ul>
        {rejectionsOf(wait).map(({ filter, count, because }) => (
          <li key={filter}>
            <code>{filter}</code> rules out {counted(count, "node")}: {because}
          </li>
        ))}
      </ul>
    </details>
  );
}
