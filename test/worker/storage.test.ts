import { runInDurableObject } from "cloudflare:test";
import { expect, test } from "vitest";
import { Journal } from "../../src/worker/storage/journal.ts";
import { splitText } from "../../src/worker/storage/rows.ts";
import { exited, LAUNCH, newCluster } from "./api.ts";

async function runJob(api, count) {
  const app = await api.job(count);
  await expect.poll(async () => (await api.ok(`GET /apps/${app}`)).state, { timeout: 50_000 }).toBe("succeeded");
  return app;
}

async function masterWithUnreadEvents(api, { count, events }) {
  (await api.socketNode("a", 500)).runEverything();
  const master = await api.master();
  await master.allocate({ seq: 1, asks: [{ name: "maps", count, launch: LAUNCH }] });
  await expect.poll(async () => (await api.ok(`GET /apps/${master.app}`)).cursor, { timeout: 50_000 }).toBe(events);
  return master;
}

async function lengthenJournal(api) {
  for (let i = 0; i <= 200; i++) await api.ok("POST /tokens", { role: "viewer" });
}

async function eventsFrom(api, app, after) {
  const events = [];
  for (let reply = { cursor: after, events: [0] }; reply.events.length > 0; events.push(...reply.events)) {
    reply = await api.ok(`GET /apps/${app}/events?after=${reply.cursor}`);
  }
  return events;
}

test("everything reads the same after eviction, through journal, snapshots and history", async () => {
  const api = await newCluster();
  const idle = await api.httpNode("idle", 3, { labels: { zone: "a" } });
  const service = await api.job(3, { name: "naïve 🧵" }, { ports: ["rpc"], restart: "always" });
  await idle.heartbeat({ containers: [{ id: "c-1", startedAt: Date.now(), ports: { rpc: 4000 } }] });
  await api.ok(`POST /apps/${service}/allocate`, { release: ["c-2"] });
  (await api.socketNode("busy", 500)).runEverything();
  const array = await runJob(api, 9000);
  await lengthenJournal(api);
  await api.evict();
  const small = await runJob(api, 3);
  expect(await api.sql(`SELECT 1 FROM journal WHERE body LIKE '%"folded"%'`)).toHaveLength(1);

  const everything = async () => [
    ...(await Promise.all(["/apps", "/nodes", "/containers"].map((path) => api.all(path)))),
    ...(await Promise.all([service, small].map((app) => eventsFrom(api, app, 0)))),
    await eventsFrom(api, array, 27_001 - 10_000),
  ];
  const before = await everything();
  await api.evict();
  expect(await everything()).toEqual(before);

  const [, , containers, , , latest] = before;
  expect(containers.map(({ id }) => id)).toEqual(Array.from({ length: 9006 }, (_, i) => `c-${i + 1}`));
  expect(latest.map(({ cursor }) => cursor)).toEqual(Array.from({ length: 10_000 }, (_, i) => 17_002 + i));
  expect(await api.refusal(`GET /apps/${array}/events?after=0`)).toBe("410 cursor-expired");
  expect((await api.ok(`GET /apps/${array}/events`)).events[0].cursor).toBeGreaterThan(1);
  expect(await api.all(`/containers?app=${array}&index=8000`)).toEqual([await api.ok("GET /containers/c-8004")]);
  expect(await api.all("/containers?state=live&limit=2")).toEqual(containers.slice(0, 3));
  expect(await api.rows("containers")).toBeLessThan(30);
});

test("a snapshot overwrites the journal, and what is left of the last lap is not read", async () => {
  const api = await newCluster();
  const laps = () => api.sql("SELECT lap, count(*) AS rows FROM journal GROUP BY lap");
  await lengthenJournal(api);
  const revoked = (await api.all("/tokens")).slice(0, 20);
  for (const { id } of revoked) await api.ok(`DELETE /tokens/${id}`);
  const rows = await api.rows("journal");
  await api.evict();
  await api.ok("POST /tokens", { role: "viewer" });
  expect(await laps()).toEqual([
    { lap: 0, rows: rows - 1 },
    { lap: 1, rows: 2 },
  ]);
  for (const { id } of (await api.all("/tokens")).slice(0, 20)) await api.ok(`DELETE /tokens/${id}`);
  await api.evict();
  expect(await api.all("/tokens")).toHaveLength(162);
  const rowsRead = await runInDurableObject(api.coordinator, (_object, { storage: { sql } }) => {
    const cursors = [];
    new Journal({ exec: (...query) => cursors[cursors.push(sql.exec(...query)) - 1] }).load();
    return cursors.reduce((sum, cursor) => sum + cursor.rowsRead, 0);
  });
  expect(rowsRead).toBeLessThan(30);
});

test("a reader gets each event once, however far behind the archive it is", async () => {
  const api = await newCluster();
  const master = await masterWithUnreadEvents(api, { count: 30_000, events: 90_000 });
  const told = new Set();
  for (let after = 0; after < 90_000; ) {
    const { cursor, events } = await (await api.fetch(`GET /apps/${master.app}/events?after=${after}`)).json();
    for (const { type, container } of events) told.add(`${type} ${container.id}`);
    after = cursor;
    expect(told.size).toBe(cursor);
  }
});

test("events that a master has not acknowledged are kept past the last 10,000", async () => {
  const api = await newCluster();
  const master = await masterWithUnreadEvents(api, { count: 9000, events: 27_000 });
  expect((await master.allocate({ after: 0 })).events[0].cursor).toBe(1);
});

test("applications are listed newest first, live and finished together, in pages", async () => {
  const api = await newCluster();
  for (let i = 1; i <= 7; i++) await api.job(i % 2);
  const ids = async (query) => (await api.all(`/apps?limit=2${query}`)).map(({ id }) => Number(id.slice(4)));
  expect(await ids("")).toEqual([7, 6, 5, 4, 3, 2, 1]);
  expect(await ids("&state=succeeded")).toEqual([6, 4, 2]);
  expect(await ids("&state=live")).toEqual([7, 5, 3, 1]);
});

test("a commit or an application larger than a row is stored whole", async () => {
  const api = await newCluster();
  const { id } = await api.ok("POST /apps", { name: "wide" });
  const command = ["🧵".repeat(100)];
  for (let batch = 0; batch < 5; batch++) {
    const asks = Array.from({ length: 2000 }, (_, i) => ({ name: `a${batch}-${i}`, launch: { command } }));
    await api.ok(`POST /apps/${id}/allocate`, { asks });
  }
  const { events } = await api.ok(`POST /apps/${id}/allocate`, { asks: [{ name: "one-too-many" }] });
  expect(events).toMatchObject([{ code: "limit-reached" }]);
  await api.evict();
  const { asks } = await api.ok(`DELETE /apps/${id}`);
  expect(asks.map((ask) => ask.command)).toEqual(Array(10_000).fill(command));
  expect((await api.sql("SELECT max(length(CAST(body AS BLOB))) AS bytes FROM apps"))[0].bytes).toBeLessThan(2_000_000);
  expect(await api.rows("launches")).toBe(0);
});

test("text is never split inside a character", () => {
  for (const text of ["🧵".repeat(300_000), `a${"🧵".repeat(300_000)}`]) {
    const parts = splitText(text);
    expect([parts.length, parts.join("") === text, parts.every((part) => part.isWellFormed())]).toEqual([
      2,
      true,
      true,
    ]);
  }
});

test("finished work is removed after its retention, and live work is not", async () => {
  const api = await newCluster({ policy: { retention: "500ms" } });
  const node = await api.httpNode("a");
  const [finished, live] = [await api.job(), await api.job()];
  await node.heartbeat({
    containers: [{ id: "c-1", outcome: exited(1), tails: { stderr: { offset: 0, data: btoa("no") } } }],
  });
  expect(await api.rows("tails")).toBe(1);
  await expect.poll(() => api.refusal(`GET /apps/${finished}`)).toBe("404 not-found");
  expect(await api.refusal("GET /containers/c-1")).toBe("404 not-found");
  expect(await Promise.all(["apps", "containers", "tails"].map((table) => api.rows(table)))).toEqual([0, 0, 0]);
  expect(await api.sql("SELECT app FROM events UNION SELECT app FROM submissions")).toEqual([{ app: 2 }]);
  expect(await eventsFrom(api, live, 0)).toHaveLength(1);
});

test("a step whose commit fails leaves nothing behind in memory", async () => {
  const api = await newCluster();
  await api.httpNode("a");
  await api.sql("CREATE TRIGGER full BEFORE INSERT ON launches BEGIN SELECT RAISE(ABORT, 'a planted failure'); END");
  const job = { name: "job", asks: [{ name: "main", launch: LAUNCH }] };
  expect(await api.refusal("POST /apps", job)).toBe("500 internal");
  await api.sql("DROP TRIGGER full");
  expect(await api.ok("GET /")).toMatchObject({ apps: 0, containers: 0 });
  expect((await api.ok("POST /apps", job)).id).toBe("app-1");
});

test("a cluster stored by a newer release is refused", async () => {
  const api = await newCluster();
  await api.sql("INSERT INTO migrations VALUES (99)");
  await api.evict();
  expect(await api.refusal("POST /apps", { name: "x" })).toBe("503 unavailable");
});

test("reading commits nothing, and an idle cluster sets no alarm", async () => {
  const api = await newCluster();
  const commits = await api.rows("journal");
  for (const path of ["/", "/apps", "/nodes", "/containers", "/config"]) await api.ok(`GET ${path}`);
  expect(await api.rows("journal")).toBe(commits);
  expect(await runInDurableObject(api.coordinator, (_object, { storage }) => storage.getAlarm())).toBeNull();
});
