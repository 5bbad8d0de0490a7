/** Waiting for a node to be drained, or to fit its new capacity, and saying how far it has come. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Heddle, Node } from "../client/index.ts";
import { counted, due } from "../client/wording/index.ts";
import { dominantShare } from "../protocol/dimensions.ts";
import { add, atLeastNothing, equal, fits, subtract } from "../protocol/resources.ts";
import { formatResources } from "../protocol/units.ts";
import { canDrawProgress, drawProgress, endProgress } from "./display/progress-line.ts";
import { note } from "./terminal.ts";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 1000;

/** Resolves with the node once nothing is left on it, and rejects if the drain is called off or the node is lost. */
export function untilDrained(heddle: Heddle, node: Node): Promise<Node> {
  const partLeft = ({ containers }: Node): number => containers / (node.containers || 1);
  return follow(heddle, node, partLeft, ({ name, state }) => {
    if (state === "ready") throw new Error(`${name} was undrained meanwhile, and takes work again.`);
    return state === "drained";
  });
}

/** `node` is as the resize left it. */
export function untilFitting(heddle: Heddle, node: Node): Promise<Node> {
  const excess = ({ guaranteed, capacity }: Node): Node["capacity"] => atLeastNothing(subtract(guaranteed, capacity));
  const partLeft = (now: Node): number => dominantShare(excess(now), excess(node));
  return follow(heddle, node, partLeft, ({ name, state, capacity, guaranteed, deadlineAt }) => {
    if (!equal(capacity, node.capacity))
      throw new Error(`${name} was resized again meanwhile, to ${formatResources(capacity)}.`);
    // The deadline is lifted once opportunistic work has made way too, unless it is that of a drain.
    return fits(guaranteed, capacity) && (deadlineAt === undefined || state === "draining" || state === "drained");
  });
}

async function follow(
  heddle: Heddle,
  first: Node,
  partLeft: (node: Node) => number,
  isDone: (node: Node) => boolean,
): Promise<Node> {
  let node = first;
  let said: string | undefined;
  try {
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(1.5 * pauseMs, LONGEST_PAUSE_MS)) {
      if (node.id !== first.id) throw new Error(`${node.name} has enrolled anew meanwhile, as another node.`);
      if (isDone(node)) return node;
      if (node.state === "lost") throw new Error(`${node.name} is lost, and so is any work that was on it.`);
      const standing = describeStanding(node);
      // The time left changes by itself, and is no news.
      const gist = `${standing} ${node.deadlineAt}`;
      if (canDrawProgress()) drawProgress(1 - partLeft(node), describeBriefly(node));
      else if (gist !== said) note(`${standing}; ${describeDeadline(node)}.`);
      said = gist;
      await sleep(pauseMs);
      node = await heddle.getNode(node.name);
    }
  } finally {
    endProgress();
  }
}

function describeBriefly({ name, containers, deadlineAt }: Node): string {
  return `${name}: ${counted(containers, "container")} left, ${deadlineAt ? `deadline ${due(deadlineAt)}` : "no deadline"}`;
}

function describeStanding({ name, state, containers, guaranteed, opportunistic }: Node): string {
  const held = formatResources(add(guaranteed, opportunistic));
  return `${name}${state === "ready" ? "" : ` is ${state}, and`} has ${counted(containers, "container")} holding ${held}`;
}

function describeDeadline({ deadlineAt }: Node): string {
  return deadlineAt === undefined ? "with no deadline, it waits for work to end" : `the deadline is ${due(deadlineAt)}`;
}
