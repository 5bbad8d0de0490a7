import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { sign } from "../../src/worker/tokens.ts";
import { exited, LAUNCH, newCluster } from "./api.ts";

const types = ({ events }) => events.map(({ type }) => type);

test("an ask that fits is granted in the reply, and a reply that was lost is read again", async () => {
  const api = await newCluster();
  await api.httpNode("a", 4);
  const master = await api.master();
  const request = { seq: 1, after: 0, asks: [{ name: "maps", count: 3 }] };
  const reply = await master.allocate(request);
  expect(reply).toMatchObject({ cursor: 3, appliedSeq: 1, headroom: { cpuMillis: 1000 } });
  expect(types(reply)).toEqual(Array(3).fill("container.allocated"));
  await api.evict();
  expect(await master.allocate(request)).toEqual(reply);
});

test("a later grant wakes the poll, and another call goes through while it is open", async () => {
  const api = await newCluster();
  const master = await api.master();
  const poll = master.allocate({ after: 0, waitMs: 50_000 });
  expect(await master.allocate({ seq: 1, asks: [{ name: "maps" }] })).toMatchObject({ events: [], appliedSeq: 1 });
  await api.httpNode("a");
  expect(types(await poll)).toEqual(["container.allocated"]);
});

test("a poll ends by itself, and is the master's heartbeat while it lasts", async () => {
  const api = await newCluster({ policy: { masterTimeout: "1s" } });
  const master = await api.master();
  expect(await master.allocate({ waitMs: 2500 })).toMatchObject({ cursor: 0, events: [] });
  await master.allocate({});
  await expect.poll(async () => (await api.ok(`GET /apps/${master.app}`)).state).toBe("failed");
});

test("a new attempt gets the containers and every unacknowledged event, and the old one gets 409", async () => {
  const api = await newCluster();
  const node = await api.httpNode("a");
  const old = await api.master();
  const { cursor } = await old.allocate({ seq: 1, asks: [{ name: "maps", count: 2, launch: LAUNCH }] });
  await old.allocate({ after: cursor });
  await node.heartbeat({ containers: [{ id: "c-1", outcome: exited(3) }] });
  const poll = old.refusal(`GET /apps/${old.app}/events?after=3&waitMs=50000`);
  await old.ok(`GET /apps/${old.app}`);

  const next = await api.ok(`POST /apps/${old.app}/attempts`);
  expect(next).toMatchObject({ attempt: 2, cursor, containers: [{ id: "c-2" }], asks: [{ name: "maps", granted: 2 }] });
  const { events } = await api.as(next.token).ok(`POST /apps/${old.app}/allocate`, { after: next.cursor });
  expect(events).toMatchObject([{ type: "container.finished", container: { id: "c-1", outcome: { exitCode: 3 } } }]);
  expect(await poll).toBe("409 fenced");
  for (const route of ["allocate", "attempts"])
    expect(await old.refusal(`POST /apps/${old.app}/${route}`)).toBe("409 fenced");
});

test("a managed master is launched with a token for that launch only", async () => {
  const api = await newCluster();
  const node = await api.httpNode("a");
  const { id } = await api.ok("POST /apps", { name: "managed", master: { launch: LAUNCH } });
  const nextToken = async () => {
    let launches = [];
    await expect.poll(async () => (launches = (await node.heartbeat()).wanted?.launches ?? [])).toHaveLength(1);
    return api.as(launches[0].token);
  };
  const first = await nextToken();
  expect((await first.ok(`POST /apps/${id}/attempts`)).attempt).toBe(1);
  await api.evict();
  await node.heartbeat({ containers: [{ id: "c-1", outcome: exited(1) }] });
  const second = await nextToken();
  expect(await first.refusal(`POST /apps/${id}/attempts`)).toBe("409 fenced");
  expect((await second.ok(`POST /apps/${id}/attempts`)).attempt).toBe(2);
});

test("a token that is about to expire is replaced, and an expired one is refused", async () => {
  const api = await newCluster();
  const { app, allocate } = await api.master();
  const claims = { role: "attempt", app: 1, attempt: 1 };
  const route = `POST /apps/${app}/allocate`;
  expect((await allocate({})).token).toBeUndefined();
  const { token } = await api.as(await sign(env, api.name, claims, 60)).ok(route);
  expect((await api.as(token).ok(route)).token).toBeUndefined();
  expect(await api.as(await sign(env, api.name, claims, 0)).refusal(route)).toBe("401 unauthenticated");
});

test("finishing can be repeated, and a finished application answers polls at once", async () => {
  const api = await newCluster();
  const master = await api.master();
  const finish = `POST /apps/${master.app}/finish`;
  const app = await master.ok(finish, { state: "failed", message: "no input" });
  expect(await master.ok(finish, { state: "failed" })).toEqual(app);
  expect(await master.refusal(finish, { state: "succeeded" })).toBe("409 app-finished");
  expect(await api.ok(`DELETE /apps/${master.app}`)).toEqual(app);
  expect((await master.allocate({ after: 0 })).events).toMatchObject([{ type: "app.finished", message: "no input" }]);
  expect(await master.allocate({ after: 1, waitMs: 60_000 })).toMatchObject({ cursor: 1, events: [] });
  expect(await master.refusal(`POST /apps/${master.app}/allocate`, { after: 2 })).toBe("400 invalid-request");
});

test("an application has at most 100 open polls of watchers, who cannot shut its master out", async () => {
  const api = await newCluster();
  const { app, allocate } = await api.master();
  const polls = Array.from({ length: 101 }, () => api.call(`GET /apps/${app}/events?waitMs=50000`));
  expect((await Promise.race(polls)).status).toBe(429);
  await allocate({ waitMs: 1 });
  await api.ok(`DELETE /apps/${app}`);
  expect((await Promise.all(polls)).filter(({ status }) => status === 200)).toHaveLength(100);
});
