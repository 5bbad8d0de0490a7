/** Heddle's Worker and its objects, as they would be deployed. */
import worker, { Coordinator, NodeObject } from "../../../src/worker/index.ts";
import { brief, run } from "../run.ts";
import { clearCaches } from "../stand-ins/quick-lru.ts";
import { type RequestFields, SimulatedRequest, type SimulatedResponse } from "./http.ts";
import { Network, type Server } from "./network.ts";
import { type Instance, ObjectHost } from "./object-host.ts";
import { copy } from "./storage.ts";
import { Party } from "./timeline.ts";

export const BASE_URL = "https://heddle.test";
export const SECRET = "a-secret-that-is-only-for-the-simulation";
export const WORKER_SITE = "worker";
export const COORDINATOR_SITE = "coordinator";

export class Deployment implements Server {
  readonly site = WORKER_SITE;
  readonly network = new Network();
  readonly coordinator = new ObjectHost(COORDINATOR_SITE, this.network, (state) => this.#make(Coordinator, state));
  /** By the id of the enrolment. */
  readonly nodes = new Map<string, ObjectHost>();
  readonly #env = {
    HEDDLE_SECRET: SECRET,
    REQUEST_RATE: { limit: async () => ({ success: true }) },
    COORDINATOR: { getByName: () => this.#stubFor(this.coordinator) },
    NODE: { getByName: (id: string) => this.#stubFor(this.#nodeHost(id)) },
  };
  #party = new Party(WORKER_SITE);
  readonly #open = new Set<() => void>();

  constructor() {
    clearCaches();
  }

  get objects(): ObjectHost[] {
    return [this.coordinator, ...this.nodes.values()];
  }

  isPart(site: string): boolean {
    return site === WORKER_SITE || site === COORDINATOR_SITE || site.startsWith("object ");
  }

  /** An HTTP request by the party whose step this is. */
  fetch(url: string, { method = "GET", headers = {}, body }: RequestFields): Promise<SimulatedResponse> {
    const what = `${method} ${url.slice(url.indexOf("/default") + "/default".length)} by ${run.time.party.site}`;
    const fields = { method, headers: new Headers(headers as Record<string, string>), body };
    return this.network.call(this, what, async () => {
      run.note(() => `${what} ${brief(body)}`);
      const response = await worker.fetch(new SimulatedRequest(url, fields) as never, this.#env);
      run.note(() => `${response.status} for ${what} ${brief(response.body ?? "")}`);
      return response as never;
    });
  }

  admit(serve: (done: () => void) => void, onLost: () => void): void {
    const onLostOnce = (): void => onLost();
    this.#open.add(onLostOnce);
    run.time.party = this.#party;
    serve(() => this.#open.delete(onLostOnce));
  }

  restartWorker(): void {
    this.#party.isAlive = false;
    this.#party = new Party(WORKER_SITE);
    clearCaches();
    for (const onLost of this.#open) onLost();
    this.#open.clear();
  }

  #make(kind: typeof Coordinator | typeof NodeObject, state: unknown): Instance {
    return new kind(state as never, this.#env as never) as never;
  }

  #nodeHost(id: string): ObjectHost {
    const host =
      this.nodes.get(id) ?? new ObjectHost(`object ${id}`, this.network, (state) => this.#make(NodeObject, state));
    this.nodes.set(id, host);
    return host;
  }

  /** A stub that has failed stays broken. */
  #stubFor(host: ObjectHost): Instance {
    let failure: unknown;
    const call = async (method: string, values: unknown[]): Promise<unknown> => {
      const what = `${method} at ${host.site}`;
      const sent = copy(values);
      if (failure === undefined && run.strikes("object overloaded", what))
        failure = Object.assign(new Error("Durable Object is overloaded."), { overloaded: true, retryable: true });
      if (failure !== undefined) throw failure;
      try {
        return await this.network.call(host, what, () => serve(host, method, sent));
      } catch (error) {
        failure = error;
        throw error;
      }
    };
    return new Proxy(
      {},
      {
        get:
          (_, method: string) =>
          (...values: unknown[]) =>
            call(method, values),
      },
    );
  }
}

async function serve(host: ObjectHost, method: string, values: unknown[]): Promise<unknown> {
  // A route's input and answer are in the trace as the Worker's.
  run.note(() => `${method} ${brief(method === "serve" || method === "fetch" ? String(values[0]) : values)}`);
  try {
    return copy(await host.instance[method](...copy(values)));
  } catch (error) {
    console.error(error);
    throw error;
  }
}
