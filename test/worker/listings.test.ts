import { expect, test } from "vitest";
import { exited, newCluster } from "./api.ts";

const idsOf = (items) => items.map(({ id }) => id);

test.each(["live", "finished"])("%s applications are found by a part of the name, an id or a queue", async (which) => {
  const api = await newCluster({
    tenants: { red: { queues: { etl: { queues: { daily: {} } }, etl2: {} } }, blue: {} },
  });
  const submit = async (name, queue, tenant = "red") => {
    const { id } = await api.ok("POST /apps", { name, tenant, queue });
    if (which === "finished") await api.ok(`DELETE /apps/${id}`);
  };
  await submit("Über-Crawl", "etl/daily");
  await submit("100% done_", "etl2");
  await submit("crawl", undefined, "blue");
  const found = async (query, caller = api) => idsOf(await caller.all(`/apps?${new URLSearchParams(query)}`));
  expect(await found({ search: " cRAWL ", limit: 1 })).toEqual(["app-3", "app-1"]);
  expect(await found({ search: "u\u0308BER" })).toEqual(["app-1"]);
  for (const search of ["%", "_", "APP-2"]) expect(await found({ search })).toEqual(["app-2"]);
  for (const queue of ["etl", "etl.daily", "etl/daily/", "red/etl", "red.etl.daily"])
    expect(await found({ queue })).toEqual(["app-1"]);
  expect(await found({ queue: "etl", search: "done" })).toEqual([]);
  const blue = await api.withRole({ role: "tenant", tenant: "blue" });
  expect([await found({ search: "crawl" }, blue), await found({ search: "app-1" }, blue)]).toEqual([["app-3"], []]);
});

test("a queue that is named like its tenant means that queue, and not the whole tenant", async () => {
  const api = await newCluster({
    tenants: { default: { queues: { default: {}, short: {} } }, "a.b": { queues: { etl: {} } } },
  });
  for (const where of [{ queue: "default" }, { queue: "short" }, { tenant: "a.b" }])
    await api.ok("POST /apps", { name: "a", ...where });
  const found = async (queue) => idsOf(await api.all(`/apps?queue=${queue}`));
  expect(await Promise.all(["default", "default/default", "default/short", "a.b/etl"].map(found))).toEqual([
    ["app-1"],
    ["app-1"],
    ["app-2"],
    ["app-3"],
  ]);
});

test("a search reads a bounded part of the history in each call, and misses nothing", async () => {
  const api = await newCluster();
  await api.ok("POST /apps", { name: "needle, live" });
  await api.ok(`DELETE /apps/${(await api.ok("POST /apps", { name: "needle" })).id}`);
  await api.sql(`
    WITH RECURSIVE serials(n) AS (SELECT 3 UNION ALL SELECT n + 1 FROM serials WHERE n < 12000)
    INSERT INTO apps SELECT n, 0, tenant, state, at, body, queue, 'hay' FROM serials, apps WHERE id = 2`);
  expect(await api.ok("GET /apps?search=needle")).toEqual({ items: [], next: "7001" });
  expect(idsOf(await api.all("/apps?search=needle"))).toEqual(["app-2", "app-1"]);
});

test("nodes are found by a label, whose value may hold an equals sign", async () => {
  const api = await newCluster();
  await api.enrol("a", 1, { labels: { zone: "x=y" } });
  await api.enrol("b", 1, { labels: { zone: "x" } });
  expect(await api.all("/nodes?label=zone%3Dx%3Dy")).toMatchObject([{ name: "a" }]);
  expect(await api.all("/nodes?label=zone%3Dx")).toMatchObject([{ name: "b" }]);
  expect((await api.call("GET /nodes?label=zone")).body.detail).toContain("KEY=VALUE");
});

test("failed containers are those that ended by their own fault, and a retry says how many came before", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  await api.job(4, {}, { retries: 1 });
  const end = (id, outcome) => node.send({ containers: [{ id, startedAt: 1, outcome }] });
  await end("c-1", exited());
  await end("c-2", exited(3));
  await end("c-5", { reason: "out-of-memory", message: "" });
  await end("c-3", { reason: "pressure", message: "" });
  const failed = await api.all("/containers?app=app-1&failed=true");
  expect(failed.map(({ id, index, failures }) => [id, index, failures])).toEqual([
    ["c-2", 1, undefined],
    ["c-5", 1, 1],
  ]);
  expect(idsOf(await api.all("/containers?failed=false"))).toEqual(["c-1", "c-3", "c-4", "c-6"]);
});

test("newest first is the same list backwards, over live, recent and archived containers", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a", 500);
  const master = await api.master();
  await master.allocate({ seq: 1, asks: [{ name: "early", count: 2 }] });
  node.runEverything();
  const app = await api.job(20_000);
  await expect.poll(async () => (await api.ok(`GET /apps/${app}`)).finishedAt, { timeout: 50_000 }).toBeDefined();
  await master.allocate({ seq: 2, asks: [{ name: "late", count: 2 }] });
  expect(await api.rows("containers")).toBeGreaterThan(1);
  const newest = (count) => Array.from({ length: count }, (_, i) => `c-${count - i}`);
  expect(idsOf(await api.all("/containers?order=newest&limit=700"))).toEqual(newest(20_004));
  expect(idsOf(await api.all(`/containers?order=newest&app=${app}&index=0`))).toEqual(["c-3"]);
});
