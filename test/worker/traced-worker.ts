/**
 * The real Worker, with every call between objects passed through a tracer. It counts calls and commits, injects
 * failures, and works out each call's depth by the platform's rule: one more than the newest unfinished incoming call.
 */
import worker, { Coordinator as RealCoordinator, NodeObject as RealNodeObject } from "../../src/worker/index.ts";

export const trace = {
  /** `{ method, depth, name }` for each call to an object. */
  calls: [],
  /** Called before each; it may throw, or return "lose-reply". */
  intercept: () => undefined,
};

function tracedEnv(env, depthNow) {
  const wrap = (namespace) => ({
    getByName: (name) =>
      new Proxy(
        {},
        {
          get:
            (_target, method) =>
            async (...args) => {
              const call = { method, name, depth: depthNow() + 1, args };
              trace.calls.push({ method, name, depth: call.depth });
              const fault = trace.intercept(call);
              const stub = namespace.getByName(name);
              const result = await (method === "fetch" ? stub.fetch(...args) : stub.traced(call.depth, method, args));
              if (fault === "lose-reply") throw Object.assign(new Error("the reply was lost"), { retryable: true });
              return result;
            },
        },
      ),
  });
  return { ...env, COORDINATOR: wrap(env.COORDINATOR), NODE: wrap(env.NODE) };
}

function traced(Real) {
  return class extends Real {
    #incoming;

    constructor(ctx, env) {
      const incoming = [];
      super(
        ctx,
        tracedEnv(env, () => incoming.at(-1)?.depth ?? 0),
      );
      this.#incoming = incoming;
    }

    async #enter(depth, run) {
      const call = { depth };
      this.#incoming.push(call);
      try {
        return await run();
      } finally {
        this.#incoming.splice(this.#incoming.indexOf(call), 1);
      }
    }

    traced(depth, method, args) {
      return this.#enter(depth, () => this[method](...args));
    }

    alarm() {
      return this.#enter(0, () => super.alarm());
    }

    webSocketMessage(socket, message) {
      return this.#enter(0, () => super.webSocketMessage(socket, message));
    }
  };
}

export const Coordinator = traced(RealCoordinator);
export const NodeObject = traced(RealNodeObject);

export default {
  fetch: (request, env) =>
    worker.fetch(
      request,
      tracedEnv(env, () => 0),
    ),
};
