/** Faults to plant in the production code as it is bundled. A simulation that misses one of them proves little. */
import type { Edit } from "./bundle.ts";
import { PROMISES } from "./checks/promises.ts";

/** With the promise that it breaks. */
export const PLANTED: Record<string, Edit & { breaks: string }> = {
  "free-before-confirmation": {
    breaks: PROMISES.freed,
    file: "src/core/cluster/apps/containers.ts",
    from: /if \(!isDelivered\(container\)\)(?= \{\s+finish\()/,
    to: "if (true)",
  },
  "skip-a-stored-change": {
    breaks: PROMISES.durable,
    file: "src/core/cluster/changes.ts",
    from: "for (const container of containers) keep(container);",
    to: "",
  },
  "ignore-idempotency-keys": {
    breaks: PROMISES.once,
    file: "src/worker/api/admit.ts",
    from: 'req.header("Idempotency-Key")',
    to: "undefined",
  },
  "relocate-without-waiting": {
    breaks: PROMISES.index,
    file: "src/core/cluster/state.ts",
    from: / && replaces === undefined/,
    to: "",
  },
  "start-beside-borrowers": {
    breaks: PROMISES.guarantee,
    file: "src/core/cluster/apps/containers.ts",
    from: "displaces(node, need) ? need : undefined",
    to: "undefined",
  },
  "obey-an-old-set": {
    breaks: PROMISES.survival,
    file: "src/core/node/reconcile.ts",
    from: "wanted.generation >= highestGeneration",
    to: "true",
  },
  "trust-the-machines-clock": {
    breaks: PROMISES.survival,
    file: "src/agent/supervisor.ts",
    from: "Date.now() - sentAt",
    to: "0",
  },
  "drain-on-reconnection": {
    breaks: PROMISES.survival,
    file: "src/core/cluster/nodes/reports.ts",
    from: "describeMachine(cluster, node, report.machine);",
    to: `{ $& for (const own of containersOf(cluster, node)) stop(cluster, own, { reason: "drained", message: "" }); }`,
    imports: 'import { stop } from "../apps/containers.ts";',
  },
  "stop-workers-on-takeover": {
    breaks: PROMISES.survival,
    file: "src/core/cluster/apps/attempts.ts",
    from: "markRunning(cluster, app);",
    to: `$& for (const own of containersOf(cluster, app)) if (own.ask !== MASTER_ASK) stop(cluster, own, { reason: "cancelled", message: "" });`,
    imports: 'import { containersOf } from "../state.ts";',
  },
  "change-other-tenants-work": {
    breaks: PROMISES.isolation,
    file: "src/core/cluster/apps/allocate.ts",
    from: "container?.app === app.record.id",
    to: "container !== undefined",
  },
  "show-other-tenants-work": {
    breaks: PROMISES.isolation,
    file: "src/worker/coordinator/access.ts",
    from: "(tenant ?? owner) === owner",
    to: "true",
  },
  "never-forgive-a-stray": {
    breaks: PROMISES.progress,
    file: "src/core/cluster/nodes/reports.ts",
    from: "hasStrays !== record.hasStrays",
    to: "hasStrays",
  },
  "keep-expired-events": {
    breaks: PROMISES.tidiness,
    file: "src/worker/storage/store.ts",
    from: "this.events.forget(id);",
    to: "",
  },
};
