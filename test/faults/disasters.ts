/** Faults that strike at a time of their own. Those that strike a message, a write or an alarm are in `run.ts`. */
import { COORDINATOR_SITE, WORKER_SITE } from "./platform/deployment.ts";
import { run } from "./run.ts";
import type { Users } from "./users/users.ts";
import { world } from "./world.ts";

/** Gives its victim, if it found one, and the way to undo it if it lasts. */
type Disaster = (users: Users) => { victim: string; undo?: () => void } | undefined;

export const DISASTERS: Record<string, Disaster> = {
  "agent killed": () => {
    const machine = run.chance.pick(world.machines);
    machine.killAgent(run.chance.span(100, 60_000));
    return { victim: machine.name };
  },
  "machine restarted": () => {
    const machine = run.chance.pick(world.machines);
    if (!machine.isOn) return undefined;
    machine.powerOff();
    return { victim: machine.name, undo: () => machine.powerOn() };
  },
  "machine gone for good": () => {
    const machine = run.chance.pick(world.machines.slice(2));
    machine.powerOff();
    return { victim: machine.name };
  },
  "memory taken": () => {
    const { name, keeper, capacity } = run.chance.pick(world.machines);
    keeper.backgroundMiB = capacity.memoryMiB;
    return { victim: name, undo: () => Object.assign(keeper, { backgroundMiB: 0 }) };
  },
  "machine unfit": () => {
    const machine = run.chance.pick(world.machines);
    const setFault = (fault: string | undefined): void => {
      machine.keeper.fault = fault;
      machine.onChange();
    };
    setFault("its disk is full");
    return { victim: machine.name, undo: () => setFault(undefined) };
  },
  "master killed": ({ outsideMasters }) => {
    const managed = [...world.witness.live].filter(({ program }) => program.masterOf !== undefined);
    const master = run.chance.pick([...managed, ...outsideMasters]);
    if (master === undefined) return undefined;
    if ("crash" in master) {
      master.crash();
      return { victim: master.id };
    }
    if (run.chance.odds(0.7)) master.kill();
    return { victim: "an outside master", undo: () => master.startAfter(0) };
  },
  "coordinator crashed": () => {
    world.deployment.coordinator.crash();
    return { victim: COORDINATOR_SITE };
  },
  "node object crashed": () => {
    const host = run.chance.pick([...world.deployment.nodes.values()]);
    host?.crash();
    return host && { victim: host.site };
  },
  deployment: () => {
    world.deployment.restartWorker();
    for (const host of world.deployment.objects) host.crash();
    return { victim: "the Worker and every object" };
  },
  "machine partitioned": () => partition([run.chance.pick(world.machines).name]),
  "network split": () => {
    const sites = [
      WORKER_SITE,
      ...world.deployment.objects.map(({ site }) => site),
      ...world.machines.map(({ name }) => name),
    ];
    return partition(sites.filter(() => run.chance.odds(0.3)));
  },
  outage: () => {
    const [victim, begin] = run.chance.pick(Object.entries(OUTAGES));
    return { victim, undo: begin() };
  },
};

/** The ways in which the control plane can be away. Each gives the way to bring it back. */
export const OUTAGES: Record<string, () => () => void> = {
  "everything is down": () => {
    const { deployment } = world;
    const undos = [OUTAGES["nobody can reach the platform"](), ...deployment.objects.map((host) => host.takeDown())];
    deployment.restartWorker();
    return () => {
      for (const undo of undos) undo();
    };
  },
  "nobody can reach the platform": () => world.deployment.network.partition((site) => world.deployment.isPart(site)),
  "the coordinator is down": () => world.deployment.coordinator.takeDown(),
  "the coordinator is cut off": () => partition([COORDINATOR_SITE]).undo,
};

function partition(sites: string[]): { victim: string; undo: () => void } {
  return { victim: sites.join(", "), undo: world.deployment.network.partition((site) => sites.includes(site)) };
}
