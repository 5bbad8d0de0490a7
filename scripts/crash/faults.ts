/** The faults. Each strikes only when its victim is up and has a process running, and heals while the next ones land. */
import { setTimeout as sleep } from "node:timers/promises";
import { randomLcg } from "d3-random";
import { keeperOf } from "../../test/support/processes.ts";
import { until } from "../../test/support/until.ts";
import type { RunLog } from "./runs.ts";
import type { Machine, Stack } from "./stack.ts";
import type { Loss, Wire } from "./wire.ts";

/** Ten kills and cuts, and two evictions. It is shuffled for each round, so that even a short run has every kind. */
const ROUND = [
  ...["kill workerd", "kill workerd", "kill agent", "kill agent", "kill agent", "kill keeper"],
  ...["cut agent", "cut agent", "cut client", "cut until lost", "evict coordinator", "evict node object"],
] as const;

export type Kind = (typeof ROUND)[number];

export interface Fault {
  kind: Kind;
  node: string;
  /** When it had struck. */
  at: number;
  /** How many processes ran at that moment: on its node, or anywhere if it is not about one. */
  running: number;
}

const SERVER = "server";
const CLIENT = "client";
const LOSSES: Loss[] = ["requests", "replies", "both"];
const LONGEST_LOSS_MS = 100;
const LONGEST_DOWNTIME_MS = 500;

function isEviction(kind: Kind): boolean {
  return kind.startsWith("evict");
}

export class Faults {
  readonly landed: Fault[] = [];
  haveLanded = false;
  readonly #stack: Stack;
  readonly #log: RunLog;
  readonly #random: () => number;
  /** By victim, the recovery that is under way. */
  readonly #healing = new Map<string, Promise<void>>();

  constructor(stack: Stack, log: RunLog, seed: number) {
    this.#stack = stack;
    this.#log = log;
    this.#random = randomLcg(seed);
  }

  /** Spreads so many kills and cuts over the start of so many processes. The seed fixes the faults, not the timing. */
  async strike(killsAndCuts: number, processes: number): Promise<void> {
    const plan = this.#plan(killsAndCuts);
    for (const [done, kind] of plan.entries()) {
      const due = (0.9 * processes * (done + this.#random())) / plan.length;
      await this.#strike(kind, due);
    }
    this.haveLanded = true;
    await Promise.all(this.#healing.values());
  }

  #plan(killsAndCuts: number): Kind[] {
    const plan: Kind[] = [];
    for (let left = killsAndCuts, round: Kind[] = []; left > 0 || round.some(isEviction); ) {
      if (round.length === 0) round = [...ROUND];
      const kind = round.splice(this.#below(round.length), 1)[0] as Kind;
      if (isEviction(kind) || left-- > 0) plan.push(kind);
    }
    return plan;
  }

  async #strike(kind: Kind, dueRuns: number): Promise<void> {
    const { machines } = this.#stack;
    const machine = machines[this.#below(machines.length)] as Machine;
    const isOnNode = !/workerd|coordinator|client/.test(kind);
    const victim = /workerd|evict/.test(kind) ? SERVER : kind === "cut client" ? CLIENT : machine.name;
    await this.#healing.get(victim);
    // With most nodes away the coordinator suspects the network, and declares none lost.
    if (kind === "cut until lost") await Promise.all(machines.map(({ name }) => this.#healing.get(name)));
    const running = await until(`work runs for "${kind}" to strike, after ${this.landed.length} faults`, () => {
      const count = this.#log.running().filter(({ node }) => !isOnNode || node === machine.name).length;
      const wire = isOnNode ? machine.wire : this.#stack.clientWire;
      return this.#log.runs.length >= dueRuns && wire.isCarrying ? count : 0;
    });
    const healing = this.#inflict(kind, machine);
    this.landed.push({ kind, node: machine.name, at: Date.now(), running });
    // A failure is thrown where it is next awaited.
    healing.catch(() => undefined);
    this.#healing.set(victim, healing);
  }

  /** Strikes before it returns, and resolves when the victim is back. */
  #inflict(kind: Kind, machine: Machine): Promise<void> {
    switch (kind) {
      case "kill workerd":
        return this.#stack.killServer();
      case "kill agent":
        return restart(machine, this.#below(LONGEST_DOWNTIME_MS));
      case "kill keeper":
        return killKeeper(machine);
      case "cut agent":
        return this.#cut(machine.wire);
      case "cut client":
        return this.#cut(this.#stack.clientWire);
      case "cut until lost":
        return this.#isolate(machine);
      case "evict coordinator":
        return this.#stack.evict("Coordinator", "default");
      case "evict node object":
        return this.#stack.evict("NodeObject", machine.id, this.#below(2) === 0 ? "close" : "hibernate");
    }
  }

  async #cut(wire: Wire): Promise<void> {
    wire.lose(LOSSES[this.#below(LOSSES.length)] as Loss);
    await sleep(this.#below(LONGEST_LOSS_MS));
    wire.cut();
  }

  async #isolate({ name, wire }: Machine): Promise<void> {
    wire.lose("both");
    await until(`${name} is lost`, async () => (await this.#stack.heddle.getNode(name)).state === "lost", 100);
    wire.cut();
  }

  #below(bound: number): number {
    return Math.floor(this.#random() * bound);
  }
}

async function restart({ agent, name }: Machine, downMs: number): Promise<void> {
  const { code, stderr } = await agent.kill();
  if (code !== null) throw new Error(`The agent of ${name} had exited by itself: ${stderr}`);
  await sleep(downMs);
  await agent.start();
}

async function killKeeper({ agent, name }: Machine): Promise<void> {
  const killed = keeperOf(agent.dataDir) as number;
  process.kill(killed, "SIGKILL");
  const hasSuccessor = (): boolean => {
    const { child, stderr } = agent.command;
    if (child.exitCode !== null) throw new Error(`The agent of ${name} exited by itself: ${stderr}`);
    return (keeperOf(agent.dataDir) ?? killed) !== killed;
  };
  await until("there is a new keeper", hasSuccessor, 200);
}
