/** A cluster with a caller of every kind, and a good request for every route. */
import { newCluster, SLOT } from "./api.ts";

export const CONFIG = { tenants: { owner: {}, stranger: {} } };
const BODIES = {
  "PUT /config": CONFIG,
  "POST /tokens": { role: "viewer" },
  "POST /apps": { name: "new", tenant: "owner" },
  "POST /apps/{id}/finish": { state: "succeeded" },
  "PUT /nodes/{name}/capacity": { resources: SLOT },
  "POST /nodes": { name: "new", capacity: SLOT },
};

export async function stage() {
  const root = await newCluster(CONFIG);
  const master = await root.master({ tenant: "owner" });
  const callers = {
    root,
    admin: await root.withRole({ role: "admin" }),
    viewer: await root.withRole({ role: "viewer" }),
    owner: await root.withRole({ role: "tenant", tenant: "owner" }),
    stranger: await root.withRole({ role: "tenant", tenant: "stranger" }),
    join: await root.withRole({ role: "join", tenants: "*" }),
    node: (await root.httpNode("a")).api,
    otherNode: (await root.httpNode("b")).api,
    master,
    otherMaster: await root.master({ tenant: "owner" }),
  };
  await master.allocate({ seq: 1, asks: [{ name: "main" }] });
  const targets = {
    tokens: (await root.ok("POST /tokens", { role: "viewer" })).id,
    apps: master.app,
    containers: "c-1",
    nodes: "a",
  };
  const send = (caller, route) => {
    const line = route.replace(/\/(\w+)\/\{\w+\}/, (_match, kind) => `/${kind}/${targets[kind]}`);
    return caller.call(line, BODIES[route], route.endsWith("socket") ? { Upgrade: "websocket" } : {});
  };
  return { ...callers, callers, send };
}
