import { expect, test } from "vitest";
import { HOSTILE } from "../../scripts/bench/hostile-input.ts";
import { openApiDocument } from "../../src/protocol/openapi.ts";
import { ROUTES } from "../../src/protocol/routes.ts";
import { Api, LAUNCH, newCluster, SLOT } from "./api.ts";
import { trace } from "./traced-worker.ts";

const job = (ask) => ({ name: "job", asks: [{ name: "main", launch: LAUNCH, ...ask }] });

test.each([
  ["POST /apps", "{oops", undefined, "not JSON"],
  ["POST /apps", [], undefined, "expected object"],
  ["POST /apps", {}, "name", "is required"],
  ["POST /apps", { nmae: "x" }, "nmae", "unknown field; the fields here are name,"],
  ["POST /apps", job({ resources: { cpu: 2 } }), "asks[0].resources.cpu", "cpuMillis"],
  ["POST /apps", job({ resources: { cpuMillis: 0.5 } }), "asks[0].resources.cpuMillis", "whole number"],
  ["POST /apps", job({ resources: { memoryMiB: "4Gi" } }), "asks[0].resources.memoryMiB", "expected number"],
  ["POST /apps", job({ resources: { cpuMillis: 0 } }), "asks[0].resources.cpuMillis", "no process can run"],
  [
    "POST /apps",
    { name: "x", master: { launch: LAUNCH, resources: { memoryMiB: 0 } } },
    "master.resources.memoryMiB",
    "no process can run",
  ],
  [
    "POST /apps/app-1/allocate",
    { update: [{ container: "c-1", resources: { memoryMiB: 0 } }] },
    "update[0].resources.memoryMiB",
    "no process can run",
  ],
  ["POST /apps", job({ count: 1_000_001 }), "asks[0].count", "1000000"],
  ["POST /apps", job({ launch: {} }), "asks[0].launch.command", "as a list"],
  ["POST /apps", job({ launch: { command: "ls -l" } }), "asks[0].launch.command", "as a list"],
  ["POST /apps", job({ launch: { command: [] } }), "asks[0].launch.command", "name a program"],
  ["POST /apps", job({ launch: { command: ["a\0b"] } }), "asks[0].launch.command[0]", "NUL"],
  ["POST /apps", job({ launch: { ...LAUNCH, files: { "../x": "" } } }), "asks[0].launch.files.../x", "relative path"],
  ["POST /apps", job({ launch: { ...LAUNCH, files: { "/x": "" } } }), "asks[0].launch.files./x", "relative path"],
  ["POST /apps", job({ launch: { ...LAUNCH, files: { x: "é".repeat(140_000) } } }), "asks[0].launch", "256 KiB"],
  ["POST /apps", job({ ports: ["a-b", "A_B"] }), "asks[0].ports", "same name"],
  ["POST /apps", { name: "x", asks: [{ name: "a" }, { name: "a" }] }, "asks[1].name", "two asks"],
  [
    "POST /apps",
    { name: "x", asks: [{ name: "a", launch: LAUNCH }, { name: "b" }] },
    "asks[1].launch",
    "needs a launch",
  ],
  ["POST /apps", { name: "x", tenant: "constructor" }, "tenant", "no tenant"],
  ["POST /tokens", { role: "tenant" }, "tenant", "is required"],
  ["POST /tokens", { role: "viewer", tenant: "default" }, "tenant", "only a tenant token"],
  ["POST /nodes", { name: "a b", capacity: SLOT }, "name", "letters, digits"],
  ["PUT /config", { policy: { lostAfter: 300 } }, "policy.lostAfter", "needs a unit: write 300s"],
  ["PUT /config", { policy: { lostAfer: "5m" } }, "policy.lostAfer", "unknown field"],
  [
    "POST /nodes",
    '{"name":"a","capacity":{"cpuMillis":1,"memoryMiB":1,"extra":{"__proto__":"x"}}}',
    "capacity.extra.__proto__",
    "not a usable name",
  ],
  ["POST /apps", { name: "x", queue: "etl" }, "queue", 'has no queue "etl" that takes work; choose from default'],
  ["POST /apps", job({ placement: { near: "cache" } }), "asks[0].placement.near", 'no ask "cache"'],
  [
    "PUT /config",
    { tenants: { a: { min: { cpu: 4 }, max: { cpu: 2 } } } },
    "tenants.a.min.cpu",
    "above the max of 2 CPU",
  ],
  ["PUT /config", { tenants: { a: { min: { cpus: 4 } } } }, "tenants.a.min.cpus", "unknown field"],
  ["PUT /config", { tenants: { a: { max: { memory: 64 } } } }, "tenants.a.max.memory", "needs a unit"],
  [
    "PUT /config",
    { tenants: { a: { min: { cpu: 4 }, queues: { x: { min: { cpu: 3 } }, y: { min: { cpu: 2 } } } } } },
    "tenants.a.min.cpu",
    "promised 5 CPU in all",
  ],
  [
    "PUT /config",
    { tenants: { a: { max: { gpus: 1 }, queues: { x: { min: { gpus: 2 } } } } } },
    "tenants.a.max.gpus",
    "promised 2 GPU in all",
  ],
  [
    "PUT /config",
    `{"tenants":${'{"a":{"queues":'.repeat(2000)}{}${"}}".repeat(2000)}}`,
    `tenants${".a.queues".repeat(5)}.a`,
    "at most 4 deep",
  ],
  ["GET /apps?limit=many", undefined, "limit", "whole number"],
  ["GET /apps?stat=running", undefined, "stat", "unknown field"],
  ["GET /apps?cursor=x", undefined, "cursor", "`next`"],
])("%s with bad input %# names the cause and changes nothing", async (line, body, field, detail) => {
  const api = await newCluster();
  const commits = await api.rows("journal");
  const reply = await api.call(line, body);
  expect([reply.status, reply.body.code, reply.body.field]).toEqual([400, "invalid-request", field]);
  expect(reply.body.detail).toContain(detail);
  expect(reply.headers.get("Content-Type")).toBe("application/problem+json");
  expect(await api.rows("journal")).toBe(commits);
});

test("a body past 1 MiB is refused, whether or not it states its length", async () => {
  const api = await newCluster();
  const text = JSON.stringify({ name: "x" }).padEnd(2 ** 20 + 1);
  expect(await api.refusal("POST /apps", text, { "Content-Length": String(text.length) })).toBe("413 too-large");
  expect(await api.refusal("POST /apps", new Blob([text]).stream())).toBe("413 too-large");
  await api.ok("POST /apps", text.slice(0, -1));
});

test.each(HOSTILE)("$line with $what is refused in a few words", async ({ line, body }) => {
  const api = await newCluster();
  await api.job();
  const node = await api.enrol("a");
  const reply = await (line.endsWith("heartbeat") ? node.api : api).call(line, body());
  expect([400, 413]).toContain(reply.status);
  expect(JSON.stringify(reply.body).length).toBeLessThan(1000);
});

test("an unknown route or method is a problem too", async () => {
  const api = await newCluster();
  expect(await api.refusal("GET /aps")).toBe("404 not-found");
  const { status, headers } = await api.call("PATCH /config");
  expect([status, headers.get("Allow")]).toEqual([405, "GET, PUT"]);
});

test.each([
  ["GET /apps/app-9", undefined, "application", "app-9"],
  ["GET /containers/c-9", undefined, "container", "c-9"],
  ["GET /nodes/gone", undefined, "node", "gone"],
  ["DELETE /tokens/t-9", undefined, "token", "t-9"],
  ["POST /apps", { name: "a", tenant: "nobody" }, "tenant", "nobody"],
  ["POST /tokens", { role: "join", tenants: ["default", "nobody"] }, "tenant", "nobody"],
])("%s says what is missing in a form that a program can read", async (line, body, kind, name) => {
  const api = await newCluster();
  expect((await api.call(line, body)).body.missing).toEqual({ kind, name });
});

test("the default cluster exists at once, and another begins with its configuration", async () => {
  expect((await new Api("default").ok("GET /config")).tenants).toEqual({ default: {} });
  const other = new Api("other");
  expect((await other.call("GET /")).body).toMatchObject({ status: 404, missing: { kind: "cluster", name: "other" } });
  await other.ok("PUT /config", {});
  expect((await other.ok("GET /")).name).toBe("other");
});

test("If-Match guards against a lost edit, and the same edit can be sent twice", async () => {
  const api = await newCluster();
  const guard = { "If-Match": (await api.call("GET /config")).headers.get("ETag") };
  const mine = { tenants: { mine: null }, policy: { lostAfter: "1h30m" } };
  await api.ok("PUT /config", mine, guard);
  await api.ok("PUT /config", mine, guard);
  expect(await api.refusal("PUT /config", { tenants: { theirs: {} } }, guard)).toBe("412 config-changed");
  expect(await api.ok("GET /config")).toEqual(mine);
});

test("a tenant with live work cannot be removed, and a removed tenant's token does nothing", async () => {
  const api = await newCluster({ tenants: { red: {} } });
  const red = await api.withRole({ role: "tenant", tenant: "red" });
  const app = await red.job();
  expect(await api.refusal("PUT /config", {})).toBe("409 still-in-use");
  await red.ok(`DELETE /apps/${app}`);
  await api.ok("PUT /config", {});
  expect(await red.refusal("GET /apps")).toBe("403 forbidden");
});

test("an idempotency key makes one application, also after it has finished, and belongs to its tenant", async () => {
  const api = await newCluster({ tenants: { red: {} } });
  const key = { "Idempotency-Key": "k" };
  const { id } = await api.ok("POST /apps", job(), key);
  await api.ok(`DELETE /apps/${id}`);
  await api.evict();
  expect(await api.ok("POST /apps", job(), key)).toMatchObject({ id, state: "cancelled" });
  expect(await api.refusal("POST /apps", job({ count: 2 }), key)).toBe("422 key-reused");
  expect((await api.ok("POST /apps", { ...job(), tenant: "red" }, key)).id).not.toBe(id);
});

test("a call whose reply is lost inside the platform is retried, and takes effect once", async () => {
  const api = await newCluster();
  let calls = 0;
  trace.intercept = ({ method }) => (method === "serve" && calls++ % 2 === 0 ? "lose-reply" : undefined);
  await api.enrol("a");
  await api.withRole({ role: "viewer" });
  const { app } = await api.master();
  expect((await api.ok(`GET /apps/${app}`)).attempt).toBe(1);
  for (const path of ["/apps", "/nodes", "/tokens"]) expect(await api.all(path)).toHaveLength(1);
});

test("the OpenAPI document has every route, and every schema that it refers to", async () => {
  const text = openApiDocument();
  const { paths, components } = JSON.parse(text);
  const operations = Object.values(paths).flatMap((methods) =>
    Object.values(methods).map(({ operationId }) => operationId),
  );
  expect(operations.sort()).toEqual(Object.keys(ROUTES).sort());
  for (const [, name] of text.matchAll(/"#\/components\/schemas\/(\w+)"/g))
    expect(components.schemas).toHaveProperty(name);
  expect(components.schemas.Submission).toMatchObject({ required: ["name"], additionalProperties: false });
});

test("a dry run checks a configuration against the live work and changes nothing", async () => {
  const config = { tenants: { red: { queues: { etl: {} } } } };
  const api = await newCluster(config);
  await api.job(1, { tenant: "red" });
  const { body } = await api.call("PUT /config?dryRun=true", { tenants: { red: { queues: { web: {} } } } });
  expect([body.code, body.field]).toEqual(["still-in-use", "tenants.red.queues.etl"]);
  await api.ok("PUT /config?dryRun=true", { tenants: { ...config.tenants, blue: {} } });
  expect(await api.ok("GET /config")).toEqual(config);
});

test("an enrolment's key with another machine does not give the first one's token", async () => {
  const api = await newCluster();
  const key = { "Idempotency-Key": "k" };
  await api.ok("POST /nodes", { name: "a", capacity: SLOT }, key);
  expect(await api.refusal("POST /nodes", { name: "a", capacity: { ...SLOT, gpus: 1 } }, key)).toBe("409 name-in-use");
});
