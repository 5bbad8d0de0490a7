/** What `heddle explain` prints. */
import type { App, Explanation, Wait } from "../client/index.ts";
import {
  describeBounds,
  describeEnd,
  describeProspects,
  describeWait,
  othersWaiting,
  rejectionsOf,
  whyNothingWaits,
} from "../client/wording/index.ts";
import { formatResources } from "../protocol/units.ts";
import { fields, table } from "./terminal.ts";

export function describeExplanation(app: App, { queue, asks, more }: Explanation): string[] {
  if (queue === undefined) return [`${describeEnd(app)}. Nothing of it waits.`];
  const standing = fields({
    Queue: queue.path,
    Min: describeBounds(queue.min),
    Max: describeBounds(queue.max),
    Use: formatResources(queue.guaranteed),
    Headroom: describeBounds(queue.headroom),
  });
  const waits = asks.length === 0 ? [[whyNothingWaits(app)]] : asks.map(detailWait);
  const paragraphs = [...waits, othersWaiting(more), standing].filter((lines) => lines.length > 0);
  return paragraphs.flatMap((lines, i) => (i === 0 ? lines : ["", ...lines]));
}

function detailWait(wait: Wait): string[] {
  const rows = rejectionsOf(wait);
  const counts = table(rows, {
    FILTER: ({ filter }) => filter,
    "RULES OUT": ({ count }) => count,
    BECAUSE: ({ because }) => because,
  });
  const details = [...describeProspects(wait), ...(rows.length === 0 ? [] : counts)];
  return [describeWait(`Ask ${wait.name}`, wait), ...details.map((line) => `  ${line}`)];
}
