/** Simulated agents. They speak the real protocol on real sockets, and run no process. */
import WebSocket from "ws";
import { add, DEFAULT_SIZE, NOTHING, type Resources } from "../../src/protocol/resources.ts";
import type { ContainerStatus, Heartbeat, Orders, WantedSet } from "../../src/protocol/schemas/agent.ts";
import { SLOTS_PER_NODE } from "./contender.ts";
import type { Rig } from "./rig.ts";

const JOINING_AT_ONCE = 10;
const USE = { cpuMillis: 500, memoryMiB: 512 };
const EXITED = { reason: "exited", exitCode: 0, message: "exited with code 0" } as const;

/** Agents read this as they go, so it may be changed between measurements. */
export interface FleetOptions {
  /** One for each node. */
  capacities: Resources[];
  /** How long the next container runs. Infinity means until it is stopped. */
  runMs: () => number;
  /** A node has been sent a new size for a container. */
  onUpdate?: () => void;
  /** How many times as fast as the real one the cluster's clock runs. */
  speed?: number;
  /** They send usage and forecasts, at the times that real agents do. */
  measures?: boolean;
}

export function slotsOn(nodes: number, slots = SLOTS_PER_NODE): Resources[] {
  return Array(nodes).fill(add(NOTHING, DEFAULT_SIZE, slots));
}

export const STANDARD_FLEET: Resources[] = slotsOn(200);

/** Resolves, once every node is ready, with the function that hangs them up. */
export async function startFleet(rig: Rig, options: FleetOptions): Promise<() => void> {
  const agents: SimulatedAgent[] = [];
  const joining = options.capacities.entries();
  const keepJoining = async (): Promise<void> => {
    for (const [index, capacity] of joining) {
      const name = `node-${index}`;
      const { token } = await rig.heddle.enrolNode({ name, capacity, labels: { pool: "main" } });
      const agent = new SimulatedAgent(`${rig.url}/v1/clusters/default/nodes/${name}/socket`, token, options);
      agents.push(agent);
      await agent.ready.promise;
    }
  };
  await Promise.all(Array.from({ length: JOINING_AT_ONCE }, keepJoining));
  return () => {
    for (const agent of agents) agent.close();
  };
}

export async function withFleet<T>(rig: Rig, options: FleetOptions, measure: () => Promise<T>): Promise<T> {
  const hangUp = await startFleet(rig, options);
  return measure().finally(hangUp);
}

class SimulatedAgent {
  readonly ready = Promise.withResolvers<void>();
  readonly #socket: WebSocket;
  readonly #options: FleetOptions;
  /** Until a wanted set no longer lists them. */
  readonly #known = new Set<string>();
  /** The update of each container that the last wanted set listed, and that needs no second answer. */
  #answered = new Map<string, number>();
  readonly #warm = new Set<string>();
  #warmupMs = 0;
  #news = new Map<string, ContainerStatus>();
  #generation = 0;
  #seq = 0;
  #isInFlight = false;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(url: string, token: string, options: FleetOptions) {
    this.#options = options;
    this.#socket = new WebSocket(url, { headers: { Authorization: `Bearer ${token}` }, perMessageDeflate: false });
    this.#socket.on("open", () => this.#send({ holding: [] }));
    this.#socket.on("message", (data) => this.#onOrders(JSON.parse(data.toString())));
    this.#socket.on("error", this.ready.reject);
    this.#socket.on("close", (code) => {
      throw new Error(`a simulated agent was cut off with ${code}, which spoils the measurement`);
    });
  }

  get #speed(): number {
    return this.#options.speed ?? 1;
  }

  close(): void {
    clearInterval(this.#heartbeat);
    this.#socket.removeAllListeners("message").removeAllListeners("close").terminate();
  }

  #onOrders({ seq, wanted, problem, heartbeatMs }: Orders): void {
    if (problem !== undefined) throw new Error(problem.detail);
    this.#heartbeat ??= setInterval(() => this.#isInFlight || this.#send({}), heartbeatMs / this.#speed);
    if (seq === this.#seq) this.#isInFlight = false;
    if (wanted !== undefined && wanted.generation >= this.#generation) this.#reconcile(wanted);
    this.#report();
    this.ready.resolve();
  }

  #reconcile({ generation, starting, running, stopping, launches, terms, lending, more }: WantedSet): void {
    this.#warmupMs = lending?.warmupMs ?? 0;
    this.#generation = generation;
    const listed = new Set([...starting, ...running, ...stopping.map(({ id }) => id)]);
    for (const id of this.#known) if (!listed.has(id)) this.#known.delete(id);
    for (const { containers } of launches) for (const { id } of containers) if (!this.#known.has(id)) this.#start(id);
    this.#answerUpdates(terms);
    for (const { id, ...outcome } of stopping) {
      this.#known.add(id);
      this.#warm.delete(id);
      this.#news.set(id, { id, outcome });
    }
    if (!more && starting.some((id) => !this.#known.has(id))) this.#socket.send(JSON.stringify({ holding: [] }));
  }

  #answerUpdates(terms: WantedSet["terms"] = []): void {
    const listed = new Map(terms.flatMap(({ id, update }) => (update === undefined ? [] : [[id, update.id] as const])));
    for (const [id, update] of listed) {
      if (this.#answered.get(id) === update) continue;
      this.#news.set(id, { ...this.#news.get(id), id, update: { id: update } });
      this.#options.onUpdate?.();
    }
    this.#answered = listed;
  }

  #start(id: string): void {
    const startedAt = Date.now() * this.#speed;
    const runMs = this.#options.runMs();
    const finish = (): void =>
      void this.#news.set(id, { id, startedAt, finishedAt: Date.now() * this.#speed, outcome: EXITED });
    this.#known.add(id);
    this.#news.set(id, { id, startedAt });
    if (runMs === 0) finish();
    else if (runMs < Infinity) {
      this.#after(runMs, () => {
        finish();
        this.#warm.delete(id);
        this.#report();
      });
    }
    if (!this.#options.measures || runMs <= this.#warmupMs) return;
    this.#after(this.#warmupMs, () => {
      this.#warm.add(id);
      if (!this.#isInFlight) this.#send({});
    });
  }

  #after(ms: number, action: () => void): void {
    setTimeout(action, ms / this.#speed).unref();
  }

  #measurements(): Heartbeat {
    const containers = Array.from(this.#warm, (id) => ({ id, ...USE }));
    const machine = {
      cpuMillis: USE.cpuMillis * (containers.length + 1),
      memoryMiB: USE.memoryMiB * (containers.length + 1),
    };
    return { usage: { ...machine, containers }, forecast: { system: USE, containers, lendsMemory: true } };
  }

  #report(): void {
    if (this.#isInFlight || this.#news.size === 0) return;
    this.#send({ containers: [...this.#news.values()] });
    this.#news = new Map();
  }

  #send(heartbeat: Heartbeat): void {
    this.#isInFlight = true;
    const measurements = this.#options.measures ? this.#measurements() : undefined;
    this.#socket.send(
      JSON.stringify({ seq: ++this.#seq, generation: this.#generation, ...heartbeat, ...measurements }),
    );
  }
}
