/** The coordinator may stop a container, or end an application, only for something that users asked for or that befell it. */
import type { HttpRequest } from "../../../src/client/transport.ts";
import type { Container } from "../../../src/core/cluster/records.ts";
import { appId, appSerial, containerId, MASTER_ASK } from "../../../src/protocol/ids.ts";
import { isBlameless, succeeded } from "../../../src/protocol/outcomes.ts";
import type { App } from "../../../src/protocol/schemas/apps.ts";
import type { OutcomeReason } from "../../../src/protocol/schemas/containers.ts";
import { run } from "../run.ts";
import { world } from "../world.ts";
import { PROMISES } from "./promises.ts";

/** The `ref` of every update that is sent for another tenant's container. */
export const FOREIGN_REF = "foreign";

/** By default. */
const MAX_ATTEMPTS = 3;

export class Causes {
  /** Such as `release app-1 c-7`. One counts from when it is sent, as it may arrive at any time after. */
  readonly #requests = new Set<string>();
  readonly #refusedUpdates = new Set<string>();
  readonly #justified = new Set<string>();
  readonly #concluded = new Set<number>();

  /** `tenant` is absent for an admin. */
  onRequest({ method, url, body = "" }: HttpRequest, tenant: string | undefined): void {
    const [, kind, target, action = method] = /\/(apps|nodes)\/([\w-]+)(?:\/(\w+))?/.exec(url) ?? [];
    if (kind === "nodes" && body.includes('"deadlineMs"')) this.#requests.add(`shrink ${target}`);
    if (kind !== "apps" || (tenant !== undefined && tenant !== world.books.apps.get(appSerial(target))?.tenant)) return;
    this.#requests.add(`${action} ${target}`);
    if (body.includes('"release":["'))
      for (const id of JSON.parse(body).release) this.#requests.add(`release ${target} ${id}`);
  }

  onUpdateRefused(id: string): void {
    this.#refusedUpdates.add(id);
  }

  onBooked(container: Container): void {
    const { id, stop, notice, outcome } = container;
    for (const order of outcome === undefined ? [stop, notice] : []) {
      if (order === undefined || this.#justified.has(`${id} ${order.reason}`)) continue;
      this.#justified.add(`${id} ${order.reason}`);
      if (this.#hasCause(container, order.reason) || this.#fallsWithGang(container, order.reason)) continue;
      const isTrespass =
        order.reason === "released" && this.#requests.values().some((sent) => sent.endsWith(` c-${id}`));
      run.violate(
        isTrespass ? PROMISES.isolation : PROMISES.survival,
        `c-${id} is to end as ${order.reason} for no cause`,
      );
    }
  }

  /** A job's verdict is checked by its chronicle, once its last container has ended. */
  onState(id: number, { kind, state }: Pick<App, "kind" | "state">): void {
    if (state === "pending" || state === "running" || this.#concluded.has(id)) return;
    this.#concluded.add(id);
    const masters = containersOf(id, MASTER_ASK).flatMap(({ outcome }) => outcome ?? []);
    const hasCause = {
      cancelled: this.#requests.has(`DELETE ${appId(id)}`),
      succeeded: kind === "job" || this.#requests.has(`finish ${appId(id)}`) || masters.some(succeeded),
      failed: kind !== "managed" || masters.filter((outcome) => !isBlameless(outcome)).length >= MAX_ATTEMPTS,
    }[state];
    if (!hasCause) run.violate(PROMISES.survival, `${appId(id)} has ${state} for no cause`);
  }

  #hasCause(container: Container, reason: OutcomeReason): boolean {
    const { id, app, ask, host, stop, notice, execution, replacedBy } = container;
    switch (reason) {
      case "released":
        return this.#requests.has(`release ${appId(app)} ${containerId(id)}`);
      case "cancelled":
        // The check of replies holds a master's silence against its calls.
        return this.#concluded.has(app) || (ask === MASTER_ASK && stop?.message.startsWith("silent") === true);
      case "drained":
      case "node-shrunk":
        return (
          this.#requests.has(`shrink ${host.name}`) ||
          world.machines.some(({ name, spec }) => name === host.name && spec.endsInMs !== undefined)
        );
      case "relocated":
        // A replacement that was reclaimed in the step that granted it is known only by its own record.
        return (
          execution === "opportunistic" &&
          (replacedBy !== undefined || containersOf(app, ask).some(({ replaces }) => replaces === id))
        );
      case "preempted":
        // The chronicle checks who may be given a notice.
        return notice !== undefined || this.#refusedUpdates.has(containerId(id));
      case "lease-expired":
        // The witness checks the time.
        return typeof container.lease === "object";
      default:
        return false;
    }
  }

  #fallsWithGang({ app, ask, allocatedAt }: Container, reason: OutcomeReason): boolean {
    if (!world.books.apps.get(app)?.gangs.has(ask)) return false;
    const mates = containersOf(app, ask).filter((mate) => mate.allocatedAt === allocatedAt);
    return mates.some(
      (mate) => (mate.outcome !== undefined && !succeeded(mate.outcome)) || this.#hasCause(mate, reason),
    );
  }
}

function containersOf(app: number, ask: string): Container[] {
  return [...world.books.containers.values()].filter((container) => container.app === app && container.ask === ask);
}
