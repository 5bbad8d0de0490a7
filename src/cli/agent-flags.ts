/** The flags that describe a node, which `agent` reads and `agent install` writes into a unit. */
import type { Command } from "commander";
import { parseDuration } from "../protocol/units.ts";
import { amount, choice, names, pairs, somePath } from "./flags.ts";
import { addResourceFlags, type ResourceFlags } from "./resource-flags.ts";
import type { Format } from "./terminal.ts";

export interface AgentFlags extends Format, ResourceFlags {
  name?: string;
  address?: string;
  label?: Record<string, string>;
  transient?: boolean;
  endsIn?: number;
  tenant?: string[];
  runAs?: Record<string, string>;
  driver?: "cgroup" | "process";
  data?: string;
}

export function addAgentFlags(command: Command): Command {
  command
    .option("--name <name>", "the node's name (default: the host's)")
    .option("--address <host>", "where its containers can be reached (default: detected)");
  return addResourceFlags(command, { cpu: "detected", memory: "detected", gpus: "detected" })
    .option("--label <key=value>", "describe the node; repeatable", pairs)
    .option("--transient", "it may vanish, so remove it once it is lost")
    .option("--ends-in <duration>", "it will be gone then, so drain it in time", amount(parseDuration))
    .option("--tenant <name>", "serve this tenant; repeatable", names)
    .option("--run-as <tenant=user>", "as root, run this tenant's work as this account; repeatable", pairs)
    .addOption(
      choice("--driver <name>", "how work is contained (default: cgroup if one is delegated)", ["cgroup", "process"]),
    )
    .option("--data <dir>", "its state (default: /var/lib/heddle as root, else ~/.local/state/heddle)", somePath);
}

/** Nothing stands for all that the token allows. */
export function tenantsOf({ tenant }: AgentFlags): string[] | undefined {
  return tenant?.includes("*") ? undefined : tenant;
}

/** Arguments that are read as these flags again. */
export function argumentsOf(flags: AgentFlags): string[] {
  const one = (value: string | number | undefined, unit = ""): string[] =>
    value === undefined ? [] : [`=${value}${unit}`];
  const each = (values: object = {}): string[] => Object.entries(values).map(([key, value]) => `=${key}=${value}`);
  // The type makes a new flag an error until it is listed.
  const written: Record<Exclude<keyof AgentFlags, "json">, string[]> = {
    name: one(flags.name),
    address: one(flags.address),
    cpu: one(flags.cpu, "m"),
    memory: one(flags.memory, "Mi"),
    gpus: one(flags.gpus),
    extra: each(flags.extra),
    label: each(flags.label),
    transient: flags.transient ? [""] : [],
    endsIn: one(flags.endsIn, "ms"),
    tenant: (flags.tenant ?? []).flatMap((name) => one(name)),
    runAs: each(flags.runAs),
    driver: one(flags.driver),
    data: one(flags.data),
  };
  const dashed = (name: string): string => name.replace(/[A-Z]/g, "-$&").toLowerCase();
  return Object.entries(written).flatMap(([name, values]) => values.map((value) => `--${dashed(name)}${value}`));
}
