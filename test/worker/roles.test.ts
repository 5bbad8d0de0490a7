import { describe, expect, test } from "vitest";
import { ROUTES } from "../../src/protocol/routes.ts";
import { Api, newCluster, SLOT } from "./api.ts";
import { CONFIG, stage } from "./stage.ts";
import { trace } from "./traced-worker.ts";

const CALLERS = ["root", "admin", "viewer", "owner", "stranger", "join", "node", "otherNode", "master", "otherMaster"];
const ___ = 403;

/**
 * Written out, not derived from the routes. The application is an outside one of the tenant `owner`, whose attempt is
 * `master`; `stranger` is another tenant, and `otherMaster` another application's attempt in the owner's tenant.
 */
// biome-ignore format: a table
const TABLE = {
  //                                   root admin viewer owner stranger join node otherNode master otherMaster
  "GET ":                              [200, 200, 200, 200, 200, ___, ___, ___, ___, ___],
  "GET /history":                      [200, 200, 200, 200, 200, ___, ___, ___, ___, ___],
  "GET /metrics":                      [200, 200, 200, ___, ___, ___, ___, ___, ___, ___],
  "GET /whoami":                       [200, 200, 200, 200, 200, 200, ___, ___, ___, ___],
  "GET /config":                       [200, 200, ___, ___, ___, ___, ___, ___, ___, ___],
  "PUT /config":                       [200, 200, ___, ___, ___, ___, ___, ___, ___, ___],
  "POST /tokens":                      [201, 201, ___, ___, ___, ___, ___, ___, ___, ___],
  "GET /tokens":                       [200, 200, ___, ___, ___, ___, ___, ___, ___, ___],
  "DELETE /tokens/{id}":               [200, 200, ___, ___, ___, ___, ___, ___, ___, ___],
  "POST /apps":                        [201, 201, ___, 201, ___, ___, ___, ___, ___, ___],
  "GET /apps":                         [200, 200, ___, 200, 200, ___, ___, ___, ___, ___],
  "GET /apps/{id}":                    [200, 200, ___, 200, 404, ___, ___, ___, 200, 404],
  "DELETE /apps/{id}":                 [200, 200, ___, 200, 404, ___, ___, ___, ___, ___],
  "POST /apps/{id}/attempts":          [201, 201, ___, 201, 404, ___, ___, ___, 201, 404],
  "POST /apps/{id}/allocate":          [200, 200, ___, 200, 404, ___, ___, ___, 200, 404],
  "POST /apps/{id}/finish":            [200, 200, ___, 200, 404, ___, ___, ___, 200, 404],
  "GET /apps/{id}/events":             [200, 200, ___, 200, 404, ___, ___, ___, 200, 404],
  "GET /apps/{id}/explain":            [200, 200, ___, 200, 404, ___, ___, ___, 200, 404],
  "GET /queues":                       [200, 200, 200, 200, 200, ___, ___, ___, ___, ___],
  "GET /containers":                   [200, 200, ___, 200, 200, ___, ___, ___, 200, 200],
  "GET /containers/{id}":              [200, 200, ___, 200, 404, ___, ___, ___, 200, 404],
  "GET /containers/{id}/logs":         [200, 200, ___, 200, 404, ___, ___, ___, 200, 404],
  "POST /nodes":                       [201, 201, ___, ___, ___, 201, ___, ___, ___, ___],
  "GET /nodes":                        [200, 200, 200, ___, ___, ___, ___, ___, ___, ___],
  "GET /nodes/{name}":                 [200, 200, 200, ___, ___, ___, 200, ___, ___, ___],
  "DELETE /nodes/{name}":              [200, 200, ___, ___, ___, ___, ___, ___, ___, ___],
  "PUT /nodes/{name}/capacity":        [200, 200, ___, ___, ___, ___, ___, ___, ___, ___],
  "PUT /nodes/{name}/drain":           [200, 200, ___, ___, ___, ___, 200, ___, ___, ___],
  "DELETE /nodes/{name}/drain":        [200, 200, ___, ___, ___, ___, ___, ___, ___, ___],
  "GET /nodes/{name}/socket":          [___, ___, ___, ___, ___, ___, 101, ___, ___, ___],
  "POST /nodes/{name}/heartbeat":      [___, ___, ___, ___, ___, ___, 200, ___, ___, ___],
};

test("the table covers every route", () => {
  expect(Object.keys(TABLE).sort()).toEqual(
    Object.values(ROUTES)
      .map(({ method, path }) => `${method} ${path}`)
      .sort(),
  );
});

describe.each(Object.entries(TABLE))("%s", (route, expected) => {
  test("answers each role as the table says", async () => {
    const statuses = [];
    let staged = await stage();
    for (const caller of CALLERS) {
      const { status } = await staged.send(staged.callers[caller], route);
      statuses.push(status);
      if (status < 300 && !route.startsWith("GET")) staged = await stage();
    }
    expect(statuses).toEqual(expected);
  });

  test("refuses no token, a wrong one and another cluster's, without touching an object", async () => {
    const { root, admin, send } = await stage();
    const foreign = (await (await newCluster()).withRole({ role: "admin" })).token;
    const [header, , signature] = admin.token.split(".");
    const altered = [header, foreign.split(".")[1], signature].join(".");
    trace.calls.length = 0;
    for (const token of [undefined, "", "wrong", `${root.token}x`, altered, foreign]) {
      expect((await send(root.as(token), route)).status).toBe(401);
    }
    expect(trace.calls).toEqual([]);
  });
});

test("listings show a tenant, or a master, nothing but their own", async () => {
  const { root, stranger, otherMaster, master } = await stage();
  for (const finished of [false, true]) {
    if (finished) await root.ok(`DELETE /apps/${master.app}`);
    expect(await stranger.all("/apps")).toEqual([]);
    expect((await stranger.all("/queues")).map(({ path }) => path)).toEqual(["stranger"]);
    expect(await stranger.all("/containers?node=a")).toEqual([]);
    expect(await otherMaster.all("/containers")).toEqual([]);
    expect(await stranger.refusal("GET /containers/c-1")).toBe("404 not-found");
    expect(await stranger.refusal(`GET /containers?app=${master.app}`)).toBe("404 not-found");
    expect(await stranger.refusal("GET /apps?tenant=owner")).toBe("403 forbidden");
    expect(await root.all("/containers")).toHaveLength(1);
  }
});

test("a join token enrols machines for its own tenants only", async () => {
  const api = await newCluster(CONFIG);
  const join = await api.withRole({ role: "join", tenants: ["owner"] });
  for (const tenants of ["*", ["owner", "stranger"]]) {
    expect(await join.refusal("POST /nodes", { name: "a", capacity: SLOT, tenants })).toBe("403 forbidden");
  }
  await join.enrol("a");
  expect((await api.ok("GET /nodes/a")).tenants).toEqual(["owner"]);
});

test.each([undefined, "short"])("with the secret %j, everything is refused with the way to set it", async (secret) => {
  const api = new Api("default", secret ?? "");
  api.env = { ...api.env, HEDDLE_SECRET: secret };
  const { status, body } = await api.call("GET /");
  expect([status, body.code]).toEqual([503, "not-configured"]);
  expect(body.detail).toContain("wrangler secret put HEDDLE_SECRET");
});

test("while the secret is rotated, old tokens work and a node is handed a new one", async () => {
  const api = await newCluster();
  const node = await api.httpNode("a");
  const rotated = { ...api.env, HEDDLE_SECRET: "n".repeat(40) };
  node.api.env = { ...rotated, HEDDLE_SECRET_PREVIOUS: api.token };
  const { token } = await node.heartbeat();
  expect((await node.connect()).token).toBe(token);
  node.api.env = rotated;
  expect(await node.api.refusal("POST /nodes/a/heartbeat")).toBe("401 unauthenticated");
  node.api.token = token;
  expect((await node.heartbeat()).token).toBeUndefined();
});
