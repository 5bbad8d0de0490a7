/** The Worker as shipped, wrapped so that it counts what Cloudflare bills, on a faster clock or a slower network. */
import { DurableObject } from "cloudflare:workers";
import type { Call, Env } from "../../../src/worker/env.ts";
import api, * as shipped from "../../../src/worker/index.ts";
import { type Conditions, METERS_PATH, type Meters } from "./meters.ts";

/** Filled in by the bundler. */
declare const CONDITIONS: Conditions;

const { speed, delayMs } = CONDITIONS;
const HIBERNATE_AFTER_MS = 10_000;
const MESSAGES_PER_REQUEST = 20;

/** Locally all objects share an isolate with the Worker, and so share this. */
const meters: Meters = {
  workerRequests: 0,
  objectRequests: 0,
  coordinatorRequests: 0,
  rowsWritten: 0,
  rowsRead: 0,
  awakeMs: 0,
};

const realNow = Date.now;
const realTimeout = setTimeout;
Date.now = (): number => realNow() * speed;
Object.assign(globalThis, { setTimeout: (action: () => void, ms: number) => realTimeout(action, ms / speed) });

function meterStorage(storage: DurableObjectStorage): () => void {
  const { sql, kv } = storage;
  const [exec, get, put] = [sql.exec.bind(sql), kv.get.bind(kv), kv.put.bind(kv)];
  const [setAlarm, getAlarm] = [storage.setAlarm.bind(storage), storage.getAlarm.bind(storage)];
  const counted = <T>(meter: keyof Meters, result: T): T => {
    meters[meter] += 1;
    return result;
  };
  const cursors: { rowsRead: number; rowsWritten: number }[] = [];
  Object.assign(sql, {
    exec: (query: string, ...values: unknown[]) => cursors[cursors.push(exec(query, ...values)) - 1],
  });
  Object.assign(kv, {
    get: (key: string) => counted("rowsRead", get(key)),
    put: (key: string, value: unknown) => counted("rowsWritten", put(key, value)),
  });
  Object.assign(storage, {
    setAlarm: (at: number) => counted("rowsWritten", setAlarm(Math.ceil(at / speed))),
    getAlarm: () => counted("rowsRead", getAlarm()).then((at) => at && at * speed),
  });
  // A cursor counts as it is read.
  return () => {
    for (const { rowsRead, rowsWritten } of cursors.splice(0)) {
      meters.rowsRead += rowsRead;
      meters.rowsWritten += rowsWritten;
    }
  };
}

interface Wait {
  waitMs?: number;
}

function waits({ query, body }: Call<Wait, Wait | undefined>): boolean {
  return (query.waitMs ?? body?.waitMs ?? 0) > 0;
}

type Methods = Record<string, (...args: unknown[]) => unknown>;

/** Holds the shipped object, and makes it anew whenever it would have hibernated on the cluster's clock. */
abstract class Metered extends DurableObject<Env> {
  protected abstract readonly Shipped: new (
    ctx: DurableObjectState,
    env: Env,
  ) => object;
  readonly #readCursors = meterStorage(this.ctx.storage);
  #object: Promise<Methods> | undefined;
  #open = 0;
  #polls = 0;
  #countedUntil = 0;

  protected async enter(method: string, args: unknown[], requests = 1): Promise<never> {
    const isPoll = method === "serve" && waits(args[1] as Call<Wait, Wait | undefined>);
    meters.objectRequests += requests;
    if (this.#open === 0 && Date.now() - this.#countedUntil > HIBERNATE_AFTER_MS) this.#object = undefined;
    this.#countAwake();
    this.#open += 1;
    this.#polls += Number(isPoll);
    try {
      this.#object ??= this.ctx.blockConcurrencyWhile(async () => new this.Shipped(this.ctx, this.env) as Methods);
      return (await (await this.#object)[method]?.(...args)) as never;
    } finally {
      this.#countAwake();
      this.#open -= 1;
      this.#polls -= Number(isPoll);
      this.#readCursors();
    }
  }

  /** A poll waits on the cluster's clock. Any other call takes the time that it really takes. */
  #countAwake(): void {
    if (this.#open > 0) meters.awakeMs += (Date.now() - this.#countedUntil) / (this.#polls > 0 ? 1 : speed);
    this.#countedUntil = Date.now();
  }

  protected async call(method: string, args: unknown[], delaysBefore: number, delaysAfter = 0): Promise<never> {
    if (delayMs > 0) await scheduler.wait(delaysBefore * delayMs);
    const result = await this.enter(method, args);
    if (delayMs * delaysAfter > 0) await scheduler.wait(delaysAfter * delayMs);
    return result;
  }
}

export class Coordinator extends Metered {
  protected readonly Shipped = shipped.Coordinator;

  serve(...args: unknown[]): Promise<never> {
    return this.call("serve", args, 1, 1);
  }

  report(...args: unknown[]): Promise<never> {
    return this.call("report", args, 1, 1);
  }

  override alarm(): Promise<void> {
    return this.enter("alarm", []);
  }

  protected override enter(method: string, args: unknown[]): Promise<never> {
    meters.coordinatorRequests += 1;
    return super.enter(method, args);
  }
}

export class NodeObject extends Metered {
  protected readonly Shipped = shipped.NodeObject;

  deliver(...args: unknown[]): Promise<never> {
    return this.call("deliver", args, 2);
  }

  lookIn(): Promise<never> {
    return this.call("lookIn", [], 2);
  }

  override fetch(request: Request): Promise<Response> {
    return this.enter("fetch", [request]);
  }

  override alarm(): Promise<void> {
    return this.enter("alarm", []);
  }

  override webSocketMessage(socket: WebSocket, message: string): Promise<void> {
    return this.enter("webSocketMessage", [socket, message], 1 / MESSAGES_PER_REQUEST);
  }

  override webSocketClose(socket: WebSocket): Promise<void> {
    return this.enter("webSocketClose", [socket]);
  }
}

export default {
  fetch(request: Request, env: Env): Response | Promise<Response> {
    if (request.url.endsWith(METERS_PATH)) return Response.json(meters);
    meters.workerRequests += 1;
    return api.fetch(request, env);
  },
};
