import { expect, onTestFinished, test, vi } from "vitest";
import { AuditTrail } from "../../src/worker/log.ts";
import { exited, newCluster, SLOT } from "./api.ts";
import { trace } from "./traced-worker.ts";

const LAUNCH = { command: ["work"], env: { KEY: "a-private-value" }, files: { key: "a-private-file" } };

/** All that the Worker and its objects write from now on. */
function listen() {
  const lines = [];
  for (const level of ["debug", "log", "info", "warn", "error"]) {
    const spy = vi.spyOn(console, level).mockImplementation((...values) => lines.push(values.join(" ")));
    onTestFinished(() => spy.mockRestore());
  }
  const of = ({ name }) => lines.map((line) => JSON.parse(line)).filter(({ cluster }) => cluster === name);
  return { lines, of };
}

test("each change that an operator audits is one line that says who made it, and nothing else is logged", async () => {
  const root = await newCluster();
  const log = listen();
  const create = () => root.ok("POST /tokens", { role: "admin", name: "two\nlines" }, { "Idempotency-Key": "once" });
  const [{ id, token }] = [await create(), await create()];
  const api = root.as(token);
  const config = { policy: { lostAfter: "100ms", outageGrace: "100ms" } };
  for (const query of ["?dryRun=true", "", ""]) await api.ok(`PUT /config${query}`, config);
  const node = await api.socketNode("a");
  await api.job();
  await node.send({ containers: [{ id: "c-1", startedAt: 1, outcome: exited() }] });
  await api.ok("PUT /nodes/a/capacity", { resources: SLOT });
  for (const dryRun of [true, false]) await api.ok("PUT /nodes/a/drain", { dryRun });
  await api.ok("DELETE /nodes/a/drain");
  node.socket.close(1000);
  await expect.poll(() => api.stateOf("a")).toBe("lost");
  const successor = await api.enrol("a");
  await api.ok("DELETE /nodes/a");
  await api.refusal("DELETE /nodes/a");
  await root.ok(`DELETE /tokens/${id}`);
  const byAdmin = { level: "info", by: id, node: "a", nodeId: node.id };
  await expect
    .poll(() => log.of(root))
    .toMatchObject([
      { event: "token.created", by: "root", tokenId: id, role: "admin", name: "two\nlines" },
      { event: "config.changed", by: id, version: 2 },
      { event: "node.enrolled", ...byAdmin, cpuMillis: 4000 },
      { event: "node.resized", ...byAdmin, cpuMillis: 1000 },
      { event: "node.draining", ...byAdmin },
      { event: "node.undrained", ...byAdmin },
      { event: "node.lost", node: "a" },
      { event: "node.enrolled", nodeId: successor.id, replaces: node.id },
      { event: "node.removed", ...byAdmin, nodeId: successor.id },
      { event: "token.revoked", by: "root", tokenId: id },
    ]);
  expect(log.lines.join()).not.toContain("\n");
});

test("failures are logged with their cause, and no line has a token, the secret or a part of a launch", async () => {
  const log = listen();
  const api = await newCluster();
  const node = await api.socketNode("a");
  const tenant = await api.withRole({ role: "tenant", tenant: "default" });
  const events = () => log.of(api).map(({ event }) => event);

  trace.intercept = ({ method }) => (method === "serve" ? undefined : "lose-reply");
  await tenant.job(1, {}, { launch: LAUNCH });
  await node.send({ holding: [] });
  await expect.poll(events).toEqual(expect.arrayContaining(["delivery.failed", "report.failed"]));
  trace.intercept = () => undefined;

  await api.sql("CREATE TRIGGER planted BEFORE INSERT ON journal BEGIN SELECT RAISE(FAIL, 'a planted failure'); END");
  expect(await tenant.refusal("POST /apps", { name: "x", asks: [{ name: "x", launch: LAUNCH }] })).toBe("500 internal");
  expect(await api.refusal("POST /tokens", { role: "viewer" })).toBe("500 internal");
  await api.sql("DROP TRIGGER planted");
  trace.intercept = ({ method }) => method === "serve" && expect.unreachable("a planted failure");
  expect(await api.refusal(`DELETE /tokens/${tenant.token}`)).toBe("500 internal");
  trace.intercept = () => undefined;
  await api.ok("GET /");

  const error = expect.stringContaining("a planted failure");
  expect(log.of(api).filter(({ event }) => event === "request.failed")).toMatchObject([
    { level: "error", route: "POST /v1/clusters/:cluster/apps", error },
    { route: "POST /v1/clusters/:cluster/tokens", error },
    { route: "DELETE /v1/clusters/:cluster/tokens/:target", error },
  ]);
  // The second token was rolled back.
  expect(events().filter((event) => event === "token.created")).toHaveLength(1);
  for (const secret of [api.token, tenant.token, node.api.token, "a-private"])
    expect(log.lines.join()).not.toContain(secret);
});

test("a change is logged only once it is durable", async () => {
  const log = listen();
  const trail = new AuditTrail({});
  for (const [version, sync] of [() => Promise.reject(new Error("reset")), () => Promise.resolve()].entries()) {
    trail.add("config.changed", { cluster: "durable", version });
    trail.onCommitted({ sync });
  }
  expect(log.of({ name: "durable" })).toEqual([]);
  await expect.poll(() => log.of({ name: "durable" })).toMatchObject([{ version: 1 }]);
});
