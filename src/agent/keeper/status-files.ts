/** The file from which a container learns what holds for it. */
import { chmodSync, chownSync, renameSync, rmSync, writeFileSync } from "node:fs";
import type { LiveRecord } from "./journal.ts";

export function statusFileOf(dir: string): string {
  return `${dir}.json`;
}

/** A reader sees the old text or the new. Only the container's user can read it, and under root cannot change it. */
export function writeStatus(record: LiveRecord): void {
  const { id, dir, user, allotment, stop, eviction, clockLeadMs = 0, leaseEndsAt } = record;
  const status = {
    container: id,
    ...allotment,
    // A stop ends a pause.
    paused: (allotment.paused && stop === undefined) || undefined,
    leaseEndsAt,
    ...(eviction && { deadlineAt: eviction.deadlineAt + clockLeadMs, evictionReason: eviction.reason }),
  };
  const draft = `${statusFileOf(dir)}.new`;
  try {
    writeFileSync(draft, JSON.stringify(status), { mode: 0o400 });
    if (user !== undefined) {
      chownSync(draft, 0, user.gid);
      chmodSync(draft, 0o440);
    }
    renameSync(draft, statusFileOf(dir));
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}
