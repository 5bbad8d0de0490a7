/**
 * The guarantee that evictions stop. Containers cannot be split, so taking one can put its queue under its due, and that
 * queue may then take back. The rules of `grounds.ts` keep this from going round in a circle, but mixed sizes and
 * resources leave odd cases. Every circle has asks that claim, lose what they won, and claim again; after three such
 * rounds an ask waits an hour for its next claim, and twice as long each time after. It still gets any room that is free.
 */
import type { Ask, Cluster } from "../state.ts";

const FREE_ROUNDS = 3;
const FIRST_TRUCE_MS = 3_600_000;
/** A loss this long after the claim is no answer to it. */
const PEACE_MS = 3_600_000;

export function noteClaim({ changes, now }: Cluster, { record }: Ask): void {
  record.feud = { losses: record.feud?.losses ?? 0, claimedAt: now };
  changes.put("ask", record.id, record);
}

/** A container of the ask was evicted, or a hold for it lapsed. All that follow one claim count as one. */
export function noteLoss({ changes, now }: Cluster, { record }: Ask): void {
  const { feud } = record;
  if (feud?.claimedAt === undefined) return;
  record.feud = now - feud.claimedAt > PEACE_MS ? undefined : { losses: feud.losses + 1, lostAt: now };
  changes.put("ask", record.id, record);
}

export function isUnderTruce({ now }: Cluster, { record: { feud } }: Ask): boolean {
  return (
    feud?.lostAt !== undefined &&
    feud.losses >= FREE_ROUNDS &&
    now < feud.lostAt + FIRST_TRUCE_MS * 2 ** (feud.losses - FREE_ROUNDS)
  );
}
