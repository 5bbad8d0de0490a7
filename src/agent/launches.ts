/** Turns launch orders into what a driver starts, giving each container its user, ports, GPUs and environment. */
import { portVariable } from "../protocol/environment.ts";
import type { LaunchOrder, StopOrder, Terms } from "../protocol/schemas/agent.ts";
import type { Assignment, ContainerRecord, Start } from "./driver.ts";
import type { Account } from "./users.ts";

const IS_MAC = process.platform === "darwin";
export const SYSTEM_PATH = `${IS_MAC ? "/opt/homebrew/bin:" : ""}/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin`;
const MAX_PROCESSES = 2048;

/** The machine, as launches see it. */
export interface Site {
  url: string;
  cluster: string;
  address: string;
  /** What the node offers. */
  memoryMiB: number;
  /** As `CUDA_VISIBLE_DEVICES` names them. */
  gpus: string[];
  accountOf(tenant: string): Account;
  /** One that nothing listens on, and that is not among those given. */
  freePort(taken: ReadonlySet<number>): number;
}

export interface Prepared {
  start: Start[];
  /** Containers that cannot be started here. */
  refused: StopOrder[];
}

export function prepare(orders: LaunchOrder[], terms: Terms[], held: Iterable<ContainerRecord>, site: Site): Prepared {
  const prepared: Prepared = { start: [], refused: [] };
  if (orders.length === 0) return prepared;
  const assign = assigner(
    [...held].filter(({ state }) => state !== "finished"),
    site,
  );
  const updatedGpus = new Map(terms.map(({ id, update }) => [id, update?.resources.gpus]));
  for (const order of orders) {
    let start: Start | undefined;
    for (const { id, index } of order.containers) {
      try {
        start ??= sharedPart(order, site);
        const assignment = assign(order, updatedGpus.get(id) ?? order.resources.gpus);
        start.containers.push({ id, ...assignment, env: ownEnvironment(id, index, assignment) });
      } catch (error) {
        prepared.refused.push({ id, reason: "launch-failed", message: (error as Error).message.slice(0, 500) });
      }
    }
    if (start?.containers.length) prepared.start.push(start);
  }
  return prepared;
}

/** What is free follows from the live containers' records, so a restart cannot hand anything out twice. */
function assigner(live: ContainerRecord[], site: Site): (order: LaunchOrder, gpus: number) => Assignment {
  const takenPorts = new Set(live.flatMap(({ ports = {} }) => Object.values(ports)));
  const takenGpus = new Set(live.flatMap(({ gpus = [] }) => gpus));
  const freeGpus = site.gpus.filter((gpu) => !takenGpus.has(gpu));
  const takePort = (name: string): [string, number] => {
    const port = site.freePort(takenPorts);
    takenPorts.add(port);
    return [name, port];
  };
  return ({ ports }, gpus) => {
    if (gpus > freeGpus.length)
      throw new Error(`it needs ${gpus} of the machine's GPUs, and ${freeGpus.length} are free`);
    return {
      ports: ports?.length ? Object.fromEntries(ports.map(takePort)) : undefined,
      gpus: gpus > 0 ? freeGpus.splice(0, gpus) : undefined,
    };
  };
}

function sharedPart(order: LaunchOrder, site: Site): Start {
  const { app, tenant, count, resources, execution, launch, peers, token } = order;
  const { user, name, home } = site.accountOf(tenant);
  const env = {
    PATH: SYSTEM_PATH,
    LANG: IS_MAC ? "en_US.UTF-8" : "C.UTF-8",
    USER: name,
    PYTHONUNBUFFERED: "1",
    ...(home !== undefined && { HOME: home }),
    ...launch.env,
    HEDDLE_APP: app,
    HEDDLE_COUNT: String(count),
    HEDDLE_ADDRESS: site.address,
    ...(peers !== undefined && { HEDDLE_PEERS: peers.join(",") }),
    ...(token !== undefined && { HEDDLE_TOKEN: token, HEDDLE_URL: site.url, HEDDLE_CLUSTER: site.cluster }),
  };
  return { launch: { ...launch, env }, resources, execution, maxProcesses: MAX_PROCESSES, user, containers: [] };
}

function ownEnvironment(id: string, index: number, { ports = {}, gpus = [] }: Assignment): Record<string, string> {
  return {
    HEDDLE_CONTAINER: id,
    HEDDLE_INDEX: String(index),
    CUDA_VISIBLE_DEVICES: gpus.join(","),
    ...Object.fromEntries(Object.entries(ports).map(([name, port]) => [portVariable(name), String(port)])),
  };
}
