import type { Container, Happening } from "./records.ts";
import type { App, Cluster } from "./state.ts";

/** Appends to the application's events. One that carries a container also stores it. */
export function emit(cluster: Cluster, { record }: App, what: Happening, container?: Container): void {
  const { runs, containers } = cluster.changes;
  record.cursor += 1;
  let run = runs.get(record.id);
  if (run === undefined) {
    run = { app: record.id, tenant: record.tenant, firstCursor: record.cursor, events: [] };
    runs.set(record.id, run);
  }
  run.events.push({ at: cluster.now, what, container });
  if (container !== undefined) containers.delete(container.id);
}
