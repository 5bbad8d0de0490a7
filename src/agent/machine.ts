/** What the machine has, where the options do not say. */
import { spawnSync } from "node:child_process";
import { availableParallelism, cpus, networkInterfaces, totalmem } from "node:os";
import { withDimensions } from "../protocol/resources.ts";
import type { Usage } from "../protocol/schemas/common.ts";
import type { Machine } from "../protocol/schemas/nodes.ts";
import type { AgentOptions } from "./options.ts";

export interface Detected {
  machine: Machine & { address: string };
  gpus: string[];
}

/** On the agent and its containers together. */
export interface Limits {
  cpuMillis: number;
  memoryBytes: number;
}

const NO_LIMITS: Limits = { cpuMillis: Number.POSITIVE_INFINITY, memoryBytes: Number.POSITIVE_INFINITY };

export function nodeNameOf(hostname: string): string {
  const name = hostname.replace(/[^\w.-]+/g, "-").replace(/^[._-]+/, "");
  return name.slice(0, 63) || "node";
}

export function detectMachine({ capacity, address, labels }: AgentOptions, limits = NO_LIMITS): Detected {
  const gpus = gpuDevices(capacity?.gpus, process.env.CUDA_VISIBLE_DEVICES);
  const memoryBytes = Math.min(totalmem(), limits.memoryBytes, process.constrainedMemory() || Number.POSITIVE_INFINITY);
  const found = {
    cpuMillis: Math.min(availableParallelism() * 1000, limits.cpuMillis),
    memoryMiB: Math.floor(memoryBytes / 2 ** 20),
    gpus: gpus.length,
  };
  return { machine: { capacity: withDimensions(found, capacity), address: address ?? ownAddress(), labels }, gpus };
}

/** All that samples of the machine cover, whatever part of it the agent may use. */
export function wholeMachine(): Usage {
  return { cpuMillis: cpus().length * 1000, memoryMiB: Math.floor(totalmem() / 2 ** 20) };
}

export function gpuDevices(count: number | undefined, visible: string | undefined): string[] {
  if (visible === undefined) return Array.from({ length: count ?? countGpus() }, (_, index) => String(index));
  // As CUDA does, read up to the first entry that names no device, such as -1.
  const entries = [...visible.split(",").map((entry) => entry.trim()), ""];
  const devices = [
    ...new Set(
      entries.slice(
        0,
        entries.findIndex((entry) => !/^(\d+$|GPU-|MIG-)/.test(entry)),
      ),
    ),
  ];
  if (count !== undefined && count > devices.length) {
    throw new Error(`--gpus is ${count}, but CUDA_VISIBLE_DEVICES allows this agent ${devices.length}.`);
  }
  return devices.slice(0, count);
}

function countGpus(): number {
  const { status, stdout } = spawnSync("nvidia-smi", ["--list-gpus"], { encoding: "utf8", timeout: 30_000 });
  return status === 0 ? (stdout.match(/^GPU \d+/gm)?.length ?? 0) : 0;
}

function ownAddress(): string {
  const addresses = Object.values(networkInterfaces())
    .flatMap((entries) => entries ?? [])
    .filter(({ internal, address }) => !internal && !/^(169\.254\.|fe80:)/.test(address));
  return (addresses.find(({ family }) => family === "IPv4") ?? addresses[0])?.address ?? "127.0.0.1";
}
