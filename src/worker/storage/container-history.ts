/**
 * Finished containers, and the last output of those that failed. A row for each container would be most of what a
 * busy cluster pays for, so a row holds all that one application finished in one range of ids, called a bucket.
 */
import type { Container } from "../../core/cluster/records.ts";
import type { ContainerStatus } from "../../protocol/schemas/agent.ts";
import { PACK_SIZE, type Pack, packContainers, unpackContainers } from "./packs.ts";
import { groupForRows, jsonArray, slices } from "./rows.ts";

const BUCKET_SIZE = 1024;
/** A page reads no more than this, however few of the containers match. */
const BUCKETS_PER_PAGE = 32;
/** A million failures must not fill the database with their output. */
const TAILS_KEPT = 20_000;

type Tails = NonNullable<ContainerStatus["tails"]>;

export interface Owned {
  readonly container: Container;
  readonly tenant: string;
}

/** A place in a listing. A container ranks by its id times `sign`, so with -1 the newest come first. */
export interface Walk {
  readonly sign: 1 | -1;
  readonly after: number;
}

export class ContainerHistory {
  readonly #sql: SqlStorage;
  readonly #recent = new Map<number, Owned>();
  #newestAt = 0;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  add(container: Container, tenant: string, at: number): void {
    this.#recent.set(container.id, { container, tenant });
    this.#newestAt = at;
  }

  find(id: number): Owned | undefined {
    return (
      this.#recent.get(id) ?? this.#readBucket(bucketOf(id), undefined).find(({ container }) => container.id === id)
    );
  }

  /** Matching containers that rank after `after`, unsorted. It has all of them up to the rank `through`, and may have more. */
  list(
    app: number | undefined,
    { sign, after }: Walk,
    enough: number,
    matches: (owned: Owned) => boolean,
  ): { found: Container[]; through: number } {
    const select = (candidates: Iterable<Owned>): Container[] =>
      Iterator.from(candidates)
        .filter((owned) => sign * owned.container.id > after && matches(owned))
        .map(({ container }) => container)
        .toArray();
    const [condition, ...values] = ofApp(app);
    const [onward, order] = sign > 0 ? [">=", "ASC"] : ["<=", "DESC"];
    const buckets = this.#sql
      .exec<{ bucket: number }>(
        `SELECT DISTINCT bucket FROM containers WHERE bucket ${onward} ? ${condition} ORDER BY bucket ${order} LIMIT ${BUCKETS_PER_PAGE + 1}`,
        bucketOf(sign * (after + 1)),
        ...values,
      )
      .toArray();
    const archived: Container[] = [];
    let through = Infinity;
    for (const [read, { bucket }] of buckets.entries()) {
      if (archived.length >= enough || read === BUCKETS_PER_PAGE) {
        through = sign > 0 ? bucket * BUCKET_SIZE - 1 : -(bucket + 1) * BUCKET_SIZE;
        break;
      }
      archived.push(...select(this.#readBucket(bucket, app)));
    }
    return { found: archived.concat(select(this.#recent.values())), through };
  }

  archive(): void {
    for (const [app, owned] of Map.groupBy(this.#recent.values(), ({ container }) => container.app)) {
      const containers = owned.map(({ container }) => container);
      for (const [bucket, neighbours] of Map.groupBy(containers, ({ id }) => bucketOf(id))) {
        const packs = Array.from(slices(neighbours, PACK_SIZE), (slice) => ({ text: packContainers(slice) }));
        for (const group of groupForRows(packs)) {
          const row = [bucket, app, owned[0]?.tenant, this.#newestAt, jsonArray(group)];
          this.#sql.exec("INSERT INTO containers VALUES (?, ?, ?, ?, ?)", ...row);
        }
      }
    }
    this.#recent.clear();
  }

  keepTails(container: number, at: number, tails: Tails): void {
    this.#sql.exec("INSERT OR REPLACE INTO tails VALUES (?, ?, ?)", container, at, JSON.stringify(tails));
    this.#sql.exec("DELETE FROM tails WHERE rowid <= last_insert_rowid() - ?", TAILS_KEPT);
  }

  tailsOf(container: number): Tails | undefined {
    const [row] = this.#sql.exec<{ body: string }>("SELECT body FROM tails WHERE container = ?", container).toArray();
    return row && JSON.parse(row.body);
  }

  #readBucket(bucket: number, app: number | undefined): Owned[] {
    const [condition, ...values] = ofApp(app);
    return this.#sql
      .exec<{ tenant: string; body: string }>(
        `SELECT tenant, body FROM containers WHERE bucket = ? ${condition}`,
        bucket,
        ...values,
      )
      .toArray()
      .flatMap(({ tenant, body }) =>
        (JSON.parse(body) as Pack[]).flatMap(unpackContainers).map((container) => ({ container, tenant })),
      );
  }
}

function bucketOf(id: number): number {
  return Math.floor(id / BUCKET_SIZE);
}

function ofApp(app: number | undefined): [condition: string, ...values: number[]] {
  return app === undefined ? [""] : ["AND app = ?", app];
}
