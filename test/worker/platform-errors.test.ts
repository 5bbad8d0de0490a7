/** The platform fails calls to objects in two ways, which local workerd never does by itself. */
import { describe, expect, test } from "vitest";
import { ROUTES } from "../../src/protocol/routes.ts";
import { exited, newCluster } from "./api.ts";
import { stage } from "./stage.ts";
import { trace } from "./traced-worker.ts";

const OVERLOADED = { overloaded: true, retryable: true };
const RETRYABLE = { retryable: true };

/** Fails the next `times` calls of these methods, and counts them all. */
function inject(methods, flags, times = Infinity) {
  const seen = { calls: 0 };
  trace.intercept = ({ method }) => {
    if (methods.includes(method) && seen.calls++ < times) throw Object.assign(new Error("injected"), flags);
  };
  return seen;
}

async function expectHandled(send, methods) {
  for (const [flags, tries] of [
    [OVERLOADED, 1],
    [RETRYABLE, 3],
  ]) {
    const seen = inject(methods, flags);
    const { status, headers } = await send();
    expect([status, headers.get("Retry-After"), seen.calls]).toEqual([503, "1", tries]);
  }
  inject(methods, RETRYABLE, 2);
  expect((await send()).status).toBeLessThan(300);
}

test.each(Object.values(ROUTES).map(({ method, path, roles }) => [`${method} ${path}`, roles]))(
  "%s answers 503 at once to an overload, and tries again when it may",
  async (route, roles) => {
    const { send, root, node } = await stage();
    await expectHandled(() => send(roles.includes("admin") ? root : node, route), ["serve", "heartbeat"]);
  },
);

test.each([
  ["GET /nodes/a", "usage"],
  ["GET /containers/c-1", "usage"],
  ["GET /containers/c-1/logs", "readLog"],
  ["GET /nodes/a/socket", "fetch"],
])("%s does the same when it is the node's object that fails", async (line, method) => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  await api.job();
  await node.send({ containers: [{ id: "c-1", startedAt: 1 }] });
  node.onOrders = ({ reads = [] }) => {
    for (const { id } of reads) void node.send({ chunks: [{ read: id, offset: 0, data: "", size: 0, state: "open" }] });
  };
  const send = () => (method === "fetch" ? node.api.call(line, undefined, { Upgrade: "websocket" }) : api.call(line));
  await expectHandled(send, [method]);
});

describe.each([OVERLOADED, RETRYABLE])("between objects, after %j", (flags) => {
  test("a launch is delivered later", async () => {
    const api = await newCluster();
    const node = await api.socketNode("a");
    const seen = inject(["deliver"], flags, 1);
    await api.job();
    await expect.poll(() => node.wanted.launches).toHaveLength(1);
    expect(seen.calls).toBeGreaterThan(1);
  });

  test("a removed node's socket is closed later", async () => {
    const api = await newCluster();
    const node = await api.socketNode("a");
    const seen = inject(["dismiss"], flags, 1);
    await api.ok("DELETE /nodes/a");
    await expect.poll(() => node.closedWith).toBe(4010);
    expect(seen.calls).toBeGreaterThan(1);
  });

  test("the agent is told to report an exit again", async () => {
    const api = await newCluster();
    const node = await api.socketNode("a");
    const app = await api.job();
    inject(["report"], flags, 1);
    const news = { containers: [{ id: "c-1", outcome: exited() }] };
    expect((await node.send(news)).problem.code).toBe("unavailable");
    await node.send(news);
    expect((await api.ok(`GET /apps/${app}`)).state).toBe("succeeded");
  });
});
