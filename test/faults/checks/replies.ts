/** Holds what clients are told against what has been committed, and against who they are. */
import type { HttpRequest } from "../../../src/client/transport.ts";
import { eventView } from "../../../src/core/cluster/views.ts";
import { appSerial, MASTER_ASK } from "../../../src/protocol/ids.ts";
import type { Event } from "../../../src/protocol/schemas/events.ts";
import type { SimulatedResponse } from "../platform/http.ts";
import { PLATFORM_SKEW_MS } from "../platform/object-host.ts";
import { brief, run } from "../run.ts";
import { world } from "../world.ts";
import { PROMISES } from "./promises.ts";
import { isSame } from "./same.ts";

export class Replies {
  /** When each application's master sent the last call that was answered. */
  readonly #masterHeardAt = new Map<number, number>();
  readonly #givenUp = new Set<number>();
  /** For each application, the cursor up to which some attempt has been handed every end of a container. */
  readonly #handedUpTo = new Map<number, number>();

  /** `tenant` is absent for an admin. */
  onReply(
    { url, body: sent }: HttpRequest,
    sentAt: number,
    { status, body }: SimulatedResponse,
    tenant?: string,
  ): void {
    if (status >= 300 || body === null) return;
    const target = /\/apps\/(app-\d+)/.exec(url)?.[1];
    for (const id of new Set([target ?? [], body.match(/(?<=")app-\d+(?=")/g) ?? []].flat())) {
      const app = world.books.apps.get(appSerial(id));
      if (app === undefined) run.violate(PROMISES.durable, `${url} told of ${id}, which is not committed`);
      else if ((tenant ?? app.tenant) !== app.tenant) run.violate(PROMISES.isolation, `${url} told ${tenant} of ${id}`);
    }
    if (target === undefined || !body.includes('"events":[')) return;
    if (sent?.includes('"seq"') || sent?.includes('"waitMs"')) this.#masterHeardAt.set(appSerial(target), sentAt);
    const committed = world.books.apps.get(appSerial(target))?.events ?? [];
    for (const told of JSON.parse(body).events as Event[]) {
      const record = committed[told.cursor - 1];
      const view = record && eventView(record, told.cursor);
      if (!isSame(told, view))
        run.violate(PROMISES.durable, `a client was told ${brief(told)}, and what is committed is ${brief(view)}`);
    }
  }

  /** The SDK has handed a master's code this event, after the one at `previous`. */
  onHanded(app: string, { cursor }: Event, previous: number): void {
    const id = appSerial(app);
    const from = this.#handedUpTo.get(id) ?? 0;
    if (cursor <= previous) run.violate(PROMISES.once, `a master of ${app} got event ${cursor} after ${previous}`);
    const skipped = world.books.apps.get(id)?.events.slice(from, cursor - 1) ?? [];
    const missed = skipped.find(({ container }) => container?.outcome !== undefined && container.ask !== MASTER_ASK);
    if (missed !== undefined)
      run.violate(PROMISES.durable, `no master of ${app} heard that c-${missed.container?.id} ended`);
    this.#handedUpTo.set(id, Math.max(from, cursor));
  }

  onMasterGivenUp(app: number, container: number): void {
    if (this.#givenUp.has(container)) return;
    this.#givenUp.add(container);
    run.count("silent master stopped");
    const silentMs = run.time.now - (this.#masterHeardAt.get(app) ?? 0);
    if (silentMs < world.rules.masterTimeoutMs - 2 * PLATFORM_SKEW_MS)
      run.violate(PROMISES.survival, `c-${container} was stopped as silent, though it was heard ${silentMs} ms before`);
  }
}
