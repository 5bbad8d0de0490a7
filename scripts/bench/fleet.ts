/** Simulated agents. They speak the real protocol on real sockets, and run no process. */
import WebSocket from "ws";
import { add, DEFAULT_SIZE, NOTHING, type Resources } from "../../src/protocol/resources.ts";
import type { ContainerStatus, Heartbeat, Orders, WantedSet } from "../../src/protocol/schemas/agent.ts";
import type { Rig } from "./rig.ts";

const EXITED = { reason: "exited", exitCode: 0, message: "exited with code 0" } as const;

export interface FleetOptions {
  /** One for each node. */
  capacities: Resources[];
  /** How long the next container runs. Infinity means until it is stopped. */
  runMs: () => number;
}

/** 200 nodes, each with room for 32 containers of the default size. */
export const STANDARD_FLEET: Resources[] = Array(200).fill(add(NOTHING, DEFAULT_SIZE, 32));

export async function withFleet<T>(
  rig: Rig,
  { capacities, runMs }: FleetOptions,
  measure: () => Promise<T>,
): Promise<T> {
  const agents: SimulatedAgent[] = [];
  try {
    for (const capacity of capacities) {
      const name = `node-${agents.length}`;
      const { token } = await rig.heddle.enrolNode({ name, capacity, labels: { pool: "main" } });
      const agent = new SimulatedAgent(`${rig.url}/v1/clusters/default/nodes/${name}/socket`, token, runMs);
      agents.push(agent);
      await agent.ready.promise;
    }
    return await measure();
  } finally {
    for (const agent of agents) agent.close();
  }
}

class SimulatedAgent {
  readonly ready = Promise.withResolvers<void>();
  readonly #socket: WebSocket;
  readonly #runMs: () => number;
  /** Until a wanted set no longer lists them. */
  readonly #known = new Set<string>();
  /** The update of each container that the last wanted set listed, and that needs no second answer. */
  #answered = new Map<string, number>();
  #news = new Map<string, ContainerStatus>();
  #generation = 0;
  #seq = 0;
  #isInFlight = false;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(url: string, token: string, runMs: () => number) {
    this.#runMs = runMs;
    this.#socket = new WebSocket(url, { headers: { Authorization: `Bearer ${token}` }, perMessageDeflate: false });
    this.#socket.on("open", () => this.#send({ holding: [] }));
    this.#socket.on("message", (data) => this.#onOrders(JSON.parse(data.toString())));
    this.#socket.on("error", this.ready.reject);
  }

  close(): void {
    clearInterval(this.#heartbeat);
    this.#socket.removeAllListeners("message").terminate();
  }

  #onOrders({ seq, wanted, problem, heartbeatMs }: Orders): void {
    if (problem !== undefined) throw new Error(problem.detail);
    this.#heartbeat ??= setInterval(() => this.#isInFlight || this.#send({}), heartbeatMs);
    if (seq === this.#seq) this.#isInFlight = false;
    if (wanted !== undefined && wanted.generation >= this.#generation) this.#reconcile(wanted);
    this.#report();
    this.ready.resolve();
  }

  #reconcile({ generation, starting, running, stopping, launches, terms, more }: WantedSet): void {
    this.#generation = generation;
    const listed = new Set([...starting, ...running, ...stopping.map(({ id }) => id)]);
    for (const id of this.#known) if (!listed.has(id)) this.#known.delete(id);
    for (const { containers } of launches) for (const { id } of containers) if (!this.#known.has(id)) this.#start(id);
    this.#answerUpdates(terms);
    for (const { id, ...outcome } of stopping) {
      this.#known.add(id);
      this.#news.set(id, { id, outcome });
    }
    if (!more && starting.some((id) => !this.#known.has(id))) this.#socket.send(JSON.stringify({ holding: [] }));
  }

  #answerUpdates(terms: WantedSet["terms"] = []): void {
    const listed = new Map(terms.flatMap(({ id, update }) => (update === undefined ? [] : [[id, update.id] as const])));
    for (const [id, update] of listed)
      if (this.#answered.get(id) !== update) this.#news.set(id, { ...this.#news.get(id), id, update: { id: update } });
    this.#answered = listed;
  }

  #start(id: string): void {
    const startedAt = Date.now();
    const runMs = this.#runMs();
    const finish = (): void => void this.#news.set(id, { id, startedAt, finishedAt: Date.now(), outcome: EXITED });
    this.#known.add(id);
    this.#news.set(id, { id, startedAt });
    if (runMs === 0) finish();
    if (runMs === 0 || runMs === Infinity) return;
    setTimeout(() => {
      finish();
      this.#report();
    }, runMs);
  }

  #report(): void {
    if (this.#isInFlight || this.#news.size === 0) return;
    this.#send({ containers: [...this.#news.values()] });
    this.#news = new Map();
  }

  #send(heartbeat: Heartbeat): void {
    this.#isInFlight = true;
    this.#socket.send(JSON.stringify({ seq: ++this.#seq, generation: this.#generation, ...heartbeat }));
  }
}
