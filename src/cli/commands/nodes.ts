import type { Command } from "commander";
import type { Node } from "../../client/index.ts";
import { ago, describeIfAny, describeUsage, due } from "../../client/wording/index.ts";
import { formatCpu, formatMemory, formatResources } from "../../protocol/units.ts";
import { connect } from "../connect.ts";
import { choice } from "../flags.ts";
import { firstOf } from "../listing.ts";
import { historyFields } from "../sparkline.ts";
import { type Format, fields, show, table } from "../terminal.ts";
import { addShrinkCommands } from "./shrink.ts";

const STATES: Node["state"][] = ["ready", "draining", "drained", "unreachable", "lost"];

export function addNodeCommands(program: Command): void {
  const node = program.command("node").description("list, inspect, resize, drain and remove machines");
  node
    .command("ls")
    .description("list nodes, with what is guaranteed of their capacity and what they lend")
    .addOption(choice("--state <state>", "only those in this state", STATES))
    .action(async (flags: Format & { state?: Node["state"] }) => {
      const { shown: nodes } = await firstOf(connect().nodes({ state: flags.state }));
      show(flags, nodes, () => nodeTable(nodes));
    });
  node
    .command("status")
    .description("show a node and its measured use")
    .argument("<name>")
    .action(async (name: string, flags: Format) => {
      const found = await connect().getNode(name.trim());
      show(flags, found, () => describeNode(found));
    });
  addShrinkCommands(node);
  node
    .command("rm")
    .description("remove a node; its containers finish as node-lost")
    .argument("<name>")
    .action(async (name: string, flags: Format) => {
      const removed = await connect().removeNode(name.trim());
      show(flags, removed, () => [`${removed.name} removed`]);
    });
}

function nodeTable(nodes: Node[]): string[] {
  return table(nodes, {
    NAME: (node) => node.name,
    STATE: (node) => node.state,
    ...(nodes.some(({ deadlineAt }) => deadlineAt) && { DEADLINE: (node) => due(node.deadlineAt) }),
    ...(nodes.some(({ endsAt }) => endsAt) && { ENDS: (node) => due(node.endsAt) }),
    CPU: ({ guaranteed, capacity }) => `${formatCpu(guaranteed.cpuMillis)}/${formatCpu(capacity.cpuMillis)}`,
    MEMORY: ({ guaranteed, capacity }) => `${formatMemory(guaranteed.memoryMiB)}/${formatMemory(capacity.memoryMiB)}`,
    GPUS: ({ guaranteed, capacity }) => `${guaranteed.gpus}/${capacity.gpus}`,
    OPPORTUNISTIC: (node) => describeIfAny(node.opportunistic),
    PREDICTED: (node) => describeUsage(node.predicted),
    LENDABLE: (node) => describeIfAny(node.lendable),
    CONTAINERS: (node) => node.containers,
    ADDRESS: (node) => node.address,
    ...(nodes.some(({ fault }) => fault) && { FAULT: (node) => node.fault }),
  });
}

function describeNode(node: Node): string[] {
  return fields({
    Name: node.name,
    State: node.transient ? `${node.state} (transient)` : node.state,
    Fault: node.fault,
    Deadline: due(node.deadlineAt),
    Ends: due(node.endsAt),
    Address: node.address,
    Tenants: String(node.tenants),
    Labels: Object.entries(node.labels)
      .map((label) => label.join("="))
      .join(" "),
    Capacity: formatResources(node.capacity),
    Guaranteed: describeIfAny(node.guaranteed) ?? "none",
    Opportunistic: describeIfAny(node.opportunistic) ?? "none",
    Usage: describeUsage(node.usage),
    Predicted: describeUsage(node.predicted) ?? "unknown, so it lends only what nobody holds",
    Lendable: describeIfAny(node.lendable) ?? "none",
    ...historyFields(node.history),
    Containers: node.containers,
    Enrolled: ago(node.enrolledAt),
    Heard: ago(node.heardAt),
  });
}
