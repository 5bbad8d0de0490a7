/** `heddle node resize`, `drain` and `undrain`. */
import { type Command, Option } from "commander";
import type { DrainRequest, Node, ShrinkPlan } from "../../client/index.ts";
import { formatResources, parseDuration } from "../../protocol/units.ts";
import { connect } from "../connect.ts";
import { describePlan } from "../display/nodes.ts";
import { amount, trimmed } from "../flags.ts";
import { addResourceFlags, type ResourceFlags, resourcesOf } from "../resource-flags.ts";
import { untilDrained, untilFitting } from "../shrink-progress.ts";
import { type Format, print, show } from "../terminal.ts";

interface Flags extends Format, ResourceFlags {
  deadline?: number;
  dryRun?: boolean;
  wait?: boolean;
}

/** A subcommand that acts on one node. */
export function nodeCommand(parent: Command, name: string, description: string): Command {
  return parent
    .command(name)
    .description(description)
    .argument("<name>", "a node's name, as in `heddle node ls`", trimmed);
}

export function addShrinkCommands(node: Command): void {
  const sizes = { cpu: "as it is", memory: "as it is", gpus: "as it is" };
  addPlanFlags(addResourceFlags(nodeCommand(node, "resize", "change what a node offers"), sizes), "fits").action(
    resize,
  );
  addPlanFlags(nodeCommand(node, "drain", "take all work off a node"), "is empty").action(drain);
  nodeCommand(node, "undrain", "let a node take work again, and call off evictions").action(undrain);
}

function addPlanFlags(command: Command, goal: string): Command {
  return command
    .option("--deadline <duration>", `evict so that it ${goal} by then (default: evict nothing)`, amount(parseDuration))
    .option("--dry-run", "show the plan, and change nothing")
    .addOption(new Option("--wait", `show progress until it ${goal}`).conflicts("dryRun"));
}

async function resize(name: string, flags: Flags): Promise<void> {
  const resources = resourcesOf(flags);
  if (Object.keys(resources).length === 0)
    throw new Error("Say what the node is to offer, with --cpu, --memory, --gpus or --extra.");
  const heddle = connect();
  const plan = await heddle.resizeNode(name, { ...requestOf(flags), resources });
  await report(plan, flags, (node) => untilFitting(heddle, node));
}

async function drain(name: string, flags: Flags): Promise<void> {
  const heddle = connect();
  await report(await heddle.drainNode(name, requestOf(flags)), flags, (node) => untilDrained(heddle, node));
}

async function undrain(name: string, format: Format): Promise<void> {
  const plan = await connect().undrainNode(name);
  show(format, plan, () => describePlan(plan));
}

function requestOf({ deadline, dryRun }: Flags): DrainRequest {
  return { deadlineMs: deadline, dryRun };
}

async function report(plan: ShrinkPlan, flags: Flags, untilDone: (node: Node) => Promise<Node>): Promise<void> {
  if (!flags.wait) return show(flags, plan, () => describePlan(plan));
  if (!flags.json) print(describePlan(plan));
  const node = await untilDone(plan.node);
  const end = node.state === "drained" ? "is drained" : `fits in ${formatResources(node.capacity)}`;
  show(flags, { ...plan, node }, () => [`Done: ${node.name} ${end}.`]);
}
