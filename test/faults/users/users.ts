/** Tenants who submit and change work, and an admin who changes the cluster under them. */
import type { Heddle } from "../../../src/client/heddle.ts";
import { appId, containerId } from "../../../src/protocol/ids.ts";
import { FOREIGN_REF } from "../checks/causes.ts";
import { launchOf } from "../fleet/programs.ts";
import { SECRET } from "../platform/deployment.ts";
import { Party } from "../platform/timeline.ts";
import { run } from "../run.ts";
import { world } from "../world.ts";
import { connect, putUpWith } from "./client.ts";
import { someChange, someConfig, someJob, someManaged, someMasterPlan, someService, TENANTS } from "./demands.ts";
import { OutsideMaster } from "./master.ts";

type Errand = (heddle: Heddle, tenant: string) => Promise<unknown> | undefined;

export class Users {
  readonly admin = connect(SECRET);
  readonly outsideMasters: OutsideMaster[] = [];
  /** Calls that change the cluster, and have not been answered. */
  openOrders = 0;
  /** Those, and any that only wait for an outcome. */
  openErrands = 0;
  readonly #tokens = new Map<string, string>();
  readonly #party = new Party("users");
  #submissions = 0;

  async setUp(): Promise<void> {
    await this.admin.putConfig(someConfig());
    for (const tenant of TENANTS)
      this.#tokens.set(tenant, (await this.admin.createToken({ role: "tenant", tenant })).token);
  }

  planSubmission(delayMs: number): void {
    this.#plan(delayMs, (heddle, tenant) => this.#submit(heddle, tenant));
  }

  /** Some of the things that users do, for one run. */
  chooseHabits(): (() => void)[] {
    const errands = [...Object.entries(TENANT_ERRANDS), ...Object.entries(this.#adminErrands())];
    return errands
      .filter(() => run.chance.odds(0.6))
      .map(
        ([name, errand]) =>
          () =>
            this.#plan(
              0,
              (heddle, tenant) => errand(heddle, tenant)?.then(() => run.count(name)),
              name !== "update by an operator",
            ),
      );
  }

  #plan(delayMs: number, errand: Errand, isOrder = true): void {
    const tenant = run.chance.pick(TENANTS);
    this.openErrands += 1;
    if (isOrder) this.openOrders += 1;
    run.time.after(delayMs, this.#party, async () => {
      await errand(this.#connect(tenant), tenant)?.catch(putUpWith);
      this.openErrands -= 1;
      if (isOrder) this.openOrders -= 1;
    });
  }

  #connect(tenant: string): Heddle {
    return connect(this.#tokens.get(tenant) ?? "", tenant);
  }

  async #submit(heddle: Heddle, tenant: string): Promise<void> {
    const { chance } = run;
    const kind = chance.pick(["job", "job", "job", "service", "managed", "outside"] as const);
    const { id } = await heddle.submitApp({
      name: `${kind} ${++this.#submissions}`,
      queue: tenant === "red" ? chance.pick(["default", "etl"]) : undefined,
      priority: chance.between(0, 1),
      ...{ job: someJob, service: someService, managed: someManaged, outside: () => ({}) }[kind](),
    });
    if (kind === "outside") {
      const master = new OutsideMaster(id, someMasterPlan(), () => this.#connect(tenant));
      this.outsideMasters.push(master);
      master.startAfter(0);
    } else if (chance.odds(0.4)) {
      this.#plan(0, () => heddle.wait(id), false);
    }
  }

  #adminErrands(): Record<string, Errand> {
    const { chance } = run;
    const node = (): string => chance.pick(world.machines).name;
    const deadlineMs = (): number | undefined => chance.pick([undefined, 0, 3000, 15_000]);
    const resources = () =>
      chance.pick([
        { cpuMillis: 1000 },
        { cpuMillis: 3000 },
        { memoryMiB: 2048 },
        { cpuMillis: 4000, memoryMiB: 8192 },
      ]);
    return {
      "configuration changed": () => this.admin.putConfig(someConfig()),
      "node resized": () => this.admin.resizeNode(node(), { resources: resources(), deadlineMs: deadlineMs() }),
      "node drained": () => this.admin.drainNode(node(), { deadlineMs: deadlineMs() }),
      "node undrained": () => this.admin.undrainNode(node()),
      "node removed by an admin": () => (chance.odds(0.4) ? this.admin.removeNode(node()) : undefined),
      "node read": () => this.admin.getNode(node()),
    };
  }
}

const TENANT_ERRANDS: Record<string, Errand> = {
  "update by an operator": (heddle, tenant) => {
    const container = someContainer(tenant);
    return container && heddle.update(container.id, someChange());
  },
  "release by an operator": (heddle, tenant) => {
    const container = someContainer(tenant);
    return container && heddle.allocate(container.app, { release: [container.id] });
  },
  "job scaled": (heddle, tenant) => {
    const app = someApp(tenant, "job");
    return app === undefined
      ? undefined
      : heddle.allocate(app, { asks: [{ name: "main", count: run.chance.between(1, 4) }] });
  },
  "application cancelled": (heddle, tenant) => {
    const app = someApp(tenant, "");
    return app !== undefined && run.chance.odds(0.5) ? heddle.cancelApp(app) : undefined;
  },
  "work listed": (heddle) => Promise.all([heddle.listApps(), heddle.listContainers()]),
  "another tenant's work refused": (heddle, tenant) => {
    const theirs = someContainer(TENANTS.find((other) => other !== tenant) ?? "");
    if (theirs === undefined) return undefined;
    const { id, app } = theirs;
    const calls = [
      () => heddle.getContainer(id),
      () => heddle.getApp(app),
      () => heddle.cancelApp(app),
      () => heddle.readEvents(app),
      () => heddle.createAttempt(app),
      () => heddle.allocate(app, { release: [id] }),
      () => heddle.listContainers({ app }),
    ];
    // The check of replies objects to any answer but a refusal.
    return run.chance.pick(calls)().catch(putUpWith);
  },
  "another tenant's container named": (heddle, tenant) => {
    const own = someApp(tenant, "");
    const container = someContainer(TENANTS.find((other) => other !== tenant) ?? "")?.id;
    if (own === undefined || container === undefined) return undefined;
    const requests = [
      { release: [container] },
      { update: [{ ...someChange(), container, ref: FOREIGN_REF }] },
      { start: [{ container, launch: launchOf({ ask: FOREIGN_REF }) }] },
    ];
    return heddle.allocate(own, run.chance.pick(requests));
  },
};

function someApp(tenant: string, kind: string): string | undefined {
  const apps = [...world.books.apps.values()].filter(
    (app) => app.tenant === tenant && !app.final && app.name.startsWith(kind),
  );
  return apps.length === 0 ? undefined : appId(run.chance.pick(apps).id);
}

function someContainer(tenant: string): { id: string; app: string } | undefined {
  const { containers, apps } = world.books;
  const own = [...containers.values()].filter(
    ({ app, state }) => state !== "finished" && apps.get(app)?.tenant === tenant,
  );
  if (own.length === 0) return undefined;
  const { id, app } = run.chance.pick(own);
  return { id: containerId(id), app: appId(app) };
}
