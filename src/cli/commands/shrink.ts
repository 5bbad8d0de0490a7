/** `heddle node resize`, `drain` and `undrain`. */
import { type Command, Option } from "commander";
import type { DrainRequest, Node, ShrinkPlan } from "../../client/index.ts";
import { counted, due } from "../../client/wording/index.ts";
import { fits } from "../../protocol/resources.ts";
import { formatDuration, formatResources, parseDuration } from "../../protocol/units.ts";
import { connect } from "../connect.ts";
import { amount, trimmed } from "../flags.ts";
import { addResourceFlags, type ResourceFlags, resourcesOf } from "../resource-flags.ts";
import { untilDrained, untilFitting } from "../shrink-progress.ts";
import { type Format, print, show, table } from "../terminal.ts";

interface Flags extends Format, ResourceFlags {
  deadline?: number;
  dryRun?: boolean;
  wait?: boolean;
}

export function addShrinkCommands(node: Command): void {
  const add = (name: string, description: string): Command =>
    node.command(name).description(description).argument("<name>", "the node's name", trimmed);
  const sizes = { cpu: "as it is", memory: "as it is", gpus: "as it is" };
  addPlanFlags(addResourceFlags(add("resize", "change what a node offers"), sizes), "fits").action(resize);
  addPlanFlags(add("drain", "take all work off a node"), "is empty").action(drain);
  add("undrain", "let a node take work again, and spare what was to be evicted").action(undrain);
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

function describePlan(plan: ShrinkPlan): string[] {
  const { node, dryRun } = plan;
  return [
    `${node.name} ${dryRun ? "would be" : "is"} ${node.state}, with a capacity of ${formatResources(node.capacity)}.`,
    ...describeActions(plan),
    ...(dryRun ? ["Nothing was changed."] : []),
  ];
}

function describeActions({ node, deadlineAt, actions, lostCpuSeconds }: ShrinkPlan): string[] {
  if (actions.length > 0) {
    const rows = table(actions, {
      CONTAINER: ({ container }) => container,
      APP: ({ app }) => app,
      ACTION: ({ action }) => action,
      SIZE: ({ resources }) => formatResources(resources),
      "CPU TIME LOST": (action) => describeLoss(action.lostCpuSeconds),
    });
    return [...rows, `The deadline is ${due(deadlineAt)}. CPU time lost by then: ${describeLoss(lostCpuSeconds)}.`];
  }
  const isOver = node.state === "draining" || !fits(node.guaranteed, node.capacity);
  if (!isOver) return [];
  if (deadlineAt !== undefined) return [`The deadline is ${due(deadlineAt)}, and nothing more has to be evicted.`];
  return [
    `It has ${counted(node.containers, "container")}. Without --deadline it evicts none, and waits for work to end.`,
  ];
}

function describeLoss(cpuSeconds: number): string {
  return cpuSeconds === 0 ? "none" : formatDuration(cpuSeconds * 1000);
}
