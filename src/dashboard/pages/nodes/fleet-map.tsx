import type { JSX } from "preact";
import type { Node } from "../../../client/index.ts";
import { counted } from "../../../client/wording/index.ts";
import { linkTo } from "../../address.ts";
import type { Measure } from "../../measures.ts";
import { allocated } from "../../parts/load.tsx";

/** Tiles are as large as they can be while the fleet stays about this many square pixels. */
const AREA = 240_000;
const LEAST_SIDE = 10;
const NAMED_SIDE = 64;
const MOST_SIDE = 88;

const LOOKS: Record<Node["state"], string | undefined> = {
  ready: undefined,
  draining: "leaving",
  drained: "leaving",
  unreachable: "silent",
  lost: "silent",
};

/**
 * A tile for each node, filled from the bottom. Thousands of stops would trap the keyboard, so the map is for the eye
 * and the pointer, and the list below it has the same links.
 */
export function FleetMap({ nodes, measure }: { nodes: Node[]; measure: Measure }): JSX.Element {
  const side = Math.min(Math.max(Math.floor(Math.sqrt(AREA / nodes.length)), LEAST_SIDE), MOST_SIDE);
  return (
    <div class={side >= NAMED_SIDE ? "fleet named" : "fleet"} style={{ "--side": `${side}px` }} aria-hidden="true">
      {nodes.map((node) => (
        <a
          key={node.name}
          href={linkTo("nodes", node.name)}
          tabIndex={-1}
          class={LOOKS[node.state]}
          title={describeTile(node, measure)}
          style={levelsOf(node, measure)}
        >
          {side >= NAMED_SIDE && <span>{node.name}</span>}
        </a>
      ))}
    </div>
  );
}

function levelsOf(node: Node, measure: Measure): Record<string, string> {
  const { key } = measure;
  const total = allocated(node, measure);
  const level = (amount: number): string => `${Math.round((100 * amount) / Math.max(node.capacity[key], total, 1))}%`;
  return {
    "--guaranteed-to": level(node.guaranteed[key]),
    "--allocated-to": level(total),
    "--used-to": level(node.used?.[key] ?? 0),
  };
}

function describeTile(node: Node, measure: Measure): string {
  const { key, title, format } = measure;
  const use = node.used === undefined ? "" : `, ${format(node.used[key])} in use`;
  return `${node.name}: ${node.state}, ${counted(node.containers, "container")}\n${title}: ${format(allocated(node, measure))} of ${format(node.capacity[key])} allocated${use}`;
}
