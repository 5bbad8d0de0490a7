/** The flags of `run` and `submit` that say where work may run. */
import { type Command, InvalidArgumentError } from "commander";
import type { Placement } from "../../client/index.ts";
import { labels, names, wholeNumber } from "../flags.ts";

export interface PlacementFlags extends Pick<Placement, "spread" | "same"> {
  label?: Record<string, string>;
  node?: string[];
  preferNode?: string[];
  avoidNode?: string[];
  allowTransient?: boolean;
}

export function addPlacementFlags(command: Command): Command {
  return command
    .option("--label <key=value>", "only nodes with this label; repeatable", labels)
    .option("--node <name>", "only these nodes; repeatable", names)
    .option("--prefer-node <name>", "these nodes first, if they have room; repeatable", names)
    .option("--avoid-node <name>", "never these nodes; repeatable", names)
    .option("--spread <by[:max]>", "at most max (default: 1) copies per `node`, or per value of a label", spread)
    .option("--same <by>", "all copies on one `node`, or on one value of a label", domain)
    .option("--allow-transient", "let `--time forever` go on nodes that may vanish or have an end");
}

export function placementOf(flags: PlacementFlags): Placement | undefined {
  const { label, node, preferNode, avoidNode, spread, same, allowTransient: transient } = flags;
  const placement = {
    labels: label,
    nodes: node,
    preferNodes: preferNode,
    avoidNodes: avoidNode,
    spread,
    same,
    transient,
  };
  return Object.values(placement).some((rule) => rule !== undefined) ? placement : undefined;
}

function spread(text: string): Placement["spread"] {
  const [, by = "", max] = /^([^:]*)(?::(.*))?$/s.exec(text) ?? [];
  if (/^\s*\d*\s*$|=/.test(by)) throw new InvalidArgumentError("Write it as node, zone, node:2 or zone:2.");
  return { by: domain(by), max: max === undefined ? undefined : wholeNumber(1)(max) };
}

/** `node` in any letter case, or a label's key. */
function domain(text: string): string {
  if (text.includes("=")) throw new InvalidArgumentError("Give the label's key alone; --label asks for one value.");
  return text.trim().replace(/^node$/i, "node");
}
