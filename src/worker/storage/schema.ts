/** The coordinator's tables. A new format is a new entry at the end of `MIGRATIONS`; earlier ones never change. */
import { checkFormat } from "../formats.ts";

const MIGRATIONS = [
  `
  CREATE TABLE journal (id INTEGER PRIMARY KEY, lap INTEGER NOT NULL, continues INTEGER NOT NULL, body TEXT NOT NULL);
  CREATE TABLE launches (id INTEGER PRIMARY KEY, body TEXT NOT NULL);

  CREATE TABLE events (app INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL, body TEXT NOT NULL);
  CREATE INDEX events_by_app ON events (app, last);

  CREATE TABLE containers (
    bucket INTEGER NOT NULL, app INTEGER NOT NULL, tenant TEXT NOT NULL, at INTEGER NOT NULL, body TEXT NOT NULL
  );
  CREATE INDEX containers_by_bucket ON containers (bucket);
  CREATE INDEX containers_by_app ON containers (app, bucket);

  CREATE TABLE tails (container INTEGER NOT NULL UNIQUE, at INTEGER NOT NULL, body TEXT NOT NULL);

  CREATE TABLE apps (
    id INTEGER NOT NULL, part INTEGER NOT NULL, tenant TEXT NOT NULL, state TEXT NOT NULL, at INTEGER NOT NULL,
    body TEXT NOT NULL, UNIQUE (id, part)
  );
  CREATE INDEX apps_by_tenant ON apps (tenant, id);

  CREATE TABLE submissions (
    app INTEGER PRIMARY KEY, tenant TEXT NOT NULL, key TEXT NOT NULL, digest TEXT NOT NULL, UNIQUE (tenant, key)
  );
  `,
  // A body may go on in further parts, but its first always has the fields that come before `priority`.
  `
  ALTER TABLE apps ADD COLUMN queue TEXT NOT NULL DEFAULT '';
  ALTER TABLE apps ADD COLUMN name TEXT NOT NULL DEFAULT '';
  UPDATE apps SET (queue, name) = (
    SELECT json_extract(head, '$.queue'), json_extract(head, '$.name')
    FROM (SELECT substr(body, 1, instr(body, ',"priority":') - 1) || '}' AS head)
  ) WHERE part = 0;
  `,
];

export function migrate(storage: DurableObjectStorage): void {
  const { sql } = storage;
  sql.exec("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)");
  const { version } = sql
    .exec<{ version: number }>("SELECT coalesce(max(version), 0) AS version FROM migrations")
    .one();
  checkFormat("cluster", version, MIGRATIONS.length);
  for (const [done, statements] of MIGRATIONS.entries()) {
    if (done < version) continue;
    storage.transactionSync(() => {
      sql.exec(statements);
      sql.exec("INSERT INTO migrations VALUES (?)", done + 1);
    });
  }
}
