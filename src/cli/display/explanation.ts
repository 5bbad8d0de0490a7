/** What `heddle explain` prints. */
import type { App, Explanation, Wait } from "../../client/index.ts";
import {
  describeBounds,
  describeEnd,
  describeProspects,
  describeWait,
  othersWaiting,
  rejectionsOf,
  whyNothingWaits,
} from "../../client/wording/index.ts";
import { formatResources } from "../../protocol/units.ts";
import { fields, table } from "./table.ts";
import { type Block, indented, paragraphs } from "./text.ts";

export function describeExplanation(app: App, { queue, asks, more }: Explanation): Block[] {
  if (queue === undefined) return [`${describeEnd(app)}. Nothing of it waits.`];
  const standing = fields({
    Queue: queue.path,
    Min: describeBounds(queue.min),
    Max: describeBounds(queue.max),
    Use: formatResources(queue.guaranteed),
    Headroom: describeBounds(queue.headroom),
  });
  const waits = asks.length === 0 ? [[whyNothingWaits(app)]] : asks.map(detailWait);
  return paragraphs(...waits, othersWaiting(more), [standing]);
}

function detailWait(wait: Wait): Block[] {
  const rows = rejectionsOf(wait);
  const counts = table(rows, {
    FILTER: ({ filter }) => filter,
    "RULES OUT": ({ count }) => count,
    BECAUSE: ({ because }) => because,
  });
  const details = [...describeProspects(wait), ...(rows.length === 0 ? [] : [counts])];
  return [describeWait(`Ask ${wait.name}`, wait), ...details.map(indented)];
}
