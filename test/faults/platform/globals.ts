/** Replaces the clock, timers and randomness of this process with those of the current run. */
import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { format } from "node:util";
import { run } from "../run.ts";
import { world } from "../world.ts";
import { SimulatedHeaders, SimulatedRequest, SimulatedResponse } from "./http.ts";
import { SocketPair, SocketState } from "./sockets.ts";
import { InjectedError } from "./storage.ts";
import { callOff, EPOCH, type Party, type Plan } from "./timeline.ts";

class Timer {
  readonly #party: Party = run.time.party;
  readonly #plan: Plan;

  constructor(action: () => void, delayMs: number) {
    this.#party.engagements += 1;
    this.#plan = run.time.after(delayMs, this.#party, () => {
      this.#party.engagements -= 1;
      action();
    });
  }

  clear(): void {
    if (this.#plan.happen !== undefined) this.#party.engagements -= 1;
    callOff(this.#plan);
  }
}

class SimulatedDate extends Date {
  constructor(at: number | string = SimulatedDate.now()) {
    super(at);
  }

  static override now(): number {
    return run.time.now + run.time.party.skewMs;
  }
}

interface Key {
  readonly bytes: Uint8Array;
}

/** The same results as the real one's, but with no thread pool to decide which comes first. */
const subtle = {
  digest: async (_: unknown, data: Uint8Array) => Uint8Array.from(createHash("sha256").update(data).digest()).buffer,
  importKey: async (_: string, bytes: Uint8Array, algorithm: { hash: string }, __: boolean, usages: string[]) => ({
    [Symbol.toStringTag]: "CryptoKey",
    type: "secret",
    algorithm: { name: "HMAC", hash: { name: algorithm.hash } },
    usages,
    bytes,
  }),
  sign: async (_: unknown, key: Key, data: Uint8Array) => Uint8Array.from(signatureOf(key, data)).buffer,
  verify: async (_: unknown, key: Key, signature: Uint8Array, data: Uint8Array) =>
    signatureOf(key, data).equals(signature),
  timingSafeEqual,
};

function signatureOf({ bytes }: Key, data: Uint8Array): Buffer {
  return createHmac("sha256", bytes).update(data).digest();
}

/** A throw is a bug, unless it was put there. */
function onError(...values: unknown[]): void {
  const text = format(...values);
  if (!text.includes(`${InjectedError.name}:`)) run.violate("nothing throws", text);
}

export function replaceGlobals(): void {
  const replacements = {
    Date: SimulatedDate,
    performance: { now: () => run.time.now - EPOCH },
    setTimeout: (action: () => void, delayMs = 0) => new Timer(action, delayMs),
    setImmediate: (action: () => void) => new Timer(action, 0),
    clearTimeout: (timer?: Timer) => timer?.clear(),
    scheduler: { wait: (delayMs: number) => run.sleep(delayMs) },
    crypto: {
      subtle,
      randomUUID: () => run.chance.next().toString(36).slice(2, 9),
      getRandomValues: (bytes: Uint8Array) => bytes.fill(0).map(() => run.chance.between(0, 255)),
    },
    fetch: (request: SimulatedRequest) => world.deployment.fetch(request.url, request as never),
    Headers: SimulatedHeaders,
    Request: SimulatedRequest,
    Response: SimulatedResponse,
    WebSocket: SocketState,
    WebSocketPair: SocketPair,
  };
  for (const [name, value] of Object.entries(replacements)) Object.defineProperty(globalThis, name, { value });
  Math.random = () => run.chance.next();
  AbortSignal.timeout = (delayMs) => {
    const controller = new AbortController();
    setTimeout(() => controller.abort(new Error("timed out")), delayMs);
    return controller.signal;
  };
  // workerd has it, and Node 24 does not.
  Object.assign(Uint8Array.prototype, {
    toHex(this: Uint8Array) {
      return Buffer.from(this).toString("hex");
    },
  });
  console.info = () => undefined;
  console.warn = () => undefined;
  console.error = onError;
  process.on("unhandledRejection", (error) => onError(error));
}
