import type { Command } from "commander";
import type { Node } from "../../client/index.ts";
import { connect } from "../connect.ts";
import { describeNode, nodeTable } from "../display/nodes.ts";
import { choice, labels, trimmed } from "../flags.ts";
import { refuseUnknownQueue } from "../known-queues.ts";
import { firstOf, showList } from "../listing.ts";
import { type Format, show } from "../terminal.ts";
import { addShrinkCommands, nodeCommand } from "./shrink.ts";

interface ListFlags extends Format {
  state?: Node["state"];
  label?: Record<string, string>;
  tenant?: string;
  search?: string;
}

const STATES: Node["state"][] = ["ready", "draining", "drained", "unreachable", "lost"];

export function addNodeCommands(program: Command): void {
  const node = program.command("node").description("list, inspect, resize, drain and remove machines");
  node
    .command("ls")
    .description("list nodes, with what they hold and what they lend")
    .addOption(choice("--state <state>", "only those in this state", STATES))
    .option("--label <key=value>", "only those with this label; repeatable", labels)
    .option("--tenant <name>", "only those that serve this tenant", trimmed)
    .option("--search <text>", "only those with this in their name, in any letter case", trimmed)
    .action(list);
  nodeCommand(node, "status", "show a node and its measured use").action(async (name: string, flags: Format) => {
    const found = await connect().getNode(name);
    show(flags, found, () => [describeNode(found)]);
  });
  addShrinkCommands(node);
  nodeCommand(node, "rm", "remove a node; its containers finish as node-lost").action(
    async (name: string, flags: Format) => {
      const removed = await connect().removeNode(name);
      show(flags, removed, () => [`${removed.name} removed`]);
    },
  );
}

async function list(flags: ListFlags): Promise<void> {
  const { state, label, tenant, search } = flags;
  const wanted = Object.entries(label ?? {});
  const heddle = connect();
  await refuseUnknownQueue(heddle, { tenant });
  // The server filters by the state and by one label.
  const { shown } = await firstOf(heddle.nodes({ state, label: wanted[0]?.join("=") }));
  const nodes = shown.filter(
    (node) =>
      wanted.every(([key, value]) => node.labels[key] === value) &&
      (tenant === undefined || node.tenants === "*" || node.tenants.includes(tenant)) &&
      node.name.toLowerCase().includes(search?.toLowerCase() ?? ""),
  );
  const isFiltered = (state ?? label ?? tenant ?? search) !== undefined;
  const none = isFiltered ? "No node matches." : "No nodes yet. Run `heddle agent` on a machine to add it.";
  showList(flags, nodes, nodeTable, none);
}
