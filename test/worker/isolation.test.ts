/** Every route, tried by every kind of outsider against everything that the tenant `owner` has. */
import { runInDurableObject } from "cloudflare:test";
import { describe, expect, test } from "vitest";
import { ROUTES } from "../../src/protocol/routes.ts";
import { exited, LAUNCH, newCluster, SLOT } from "./api.ts";
import { CONFIG } from "./stage.ts";

/** In every name and output of the owner's; and in its launch's environment and files, which even it is never shown. */
const PRIVATE = "private-word";
const HIDDEN = "hidden-word";
const SECRET_LAUNCH = { command: [PRIVATE], env: { KEY: HIDDEN }, files: { key: HIDDEN } };
const KEY = { "Idempotency-Key": "the owner's" };

const answerReads = (node) => {
  node.onOrders = ({ reads = [] }) => {
    for (const { id, offset } of reads) {
      const chunk = { read: id, offset, data: btoa(PRIVATE.slice(offset)), size: PRIVATE.length, state: "open" };
      node.socket.send(JSON.stringify({ chunks: [chunk] }));
    }
  };
};

/** The owner has c-1 running, c-2 unstarted and c-3 failed, on node `a`. The stranger's managed master runs on `b`. */
async function stage() {
  const root = await newCluster(CONFIG);
  const issued = await root.ok("POST /tokens", { role: "tenant", tenant: "owner", name: PRIVATE });
  const owner = root.as(issued.token);
  const node = await root.socketNode("a", 4, { tenants: ["owner"] });
  answerReads(node);
  const master = await owner.master({ name: PRIVATE });
  await master.allocate({ seq: 1, asks: [{ name: PRIVATE, launch: SECRET_LAUNCH }, { name: "unstarted" }] });
  const finished = await owner.ok(
    "POST /apps",
    { name: PRIVATE, asks: [{ name: PRIVATE, launch: SECRET_LAUNCH }] },
    KEY,
  );
  const tails = { stdout: { offset: 0, data: btoa(PRIVATE) } };
  await node.send({
    containers: [
      { id: "c-1", startedAt: 1 },
      { id: "c-3", outcome: exited(1), tails },
    ],
  });

  const stranger = await root.withRole({ role: "tenant", tenant: "stranger" });
  const otherNode = await root.httpNode("b", 4, { tenants: ["stranger"] });
  const managed = await stranger.ok("POST /apps", { name: "managed", master: { launch: LAUNCH } });
  const [{ token }] = (await otherNode.heartbeat({ holding: [] })).wanted.launches;
  const strangers = await stranger.master();
  const sibling = await owner.master();
  const outsiders = {
    "another tenant": [stranger, { apps: strangers.app }],
    "another tenant's master": [strangers, { apps: strangers.app }],
    "a running container": [root.as(token), { apps: managed.id }],
    "the master of another of its applications": [sibling, { apps: sibling.app }],
    "another machine": [otherNode.api, { nodes: "b" }],
    "another tenant's join token": [await root.withRole({ role: "join", tenants: ["stranger"] }), {}],
    "a viewer": [await root.withRole({ role: "viewer" }), {}],
  };
  const theirs = {
    apps: [master.app, finished.id],
    containers: ["c-1", "c-2", "c-3"],
    nodes: ["a"],
    tokens: [issued.id],
  };
  const look = async () => {
    const paths = [`/apps/${master.app}`, `/apps/${finished.id}`, "/containers?node=a", "/containers/c-3/logs"];
    const { id, state, capacity } = await root.ok("GET /nodes/a");
    await owner.ok("GET /whoami");
    return [
      id,
      state,
      capacity,
      await root.ok("GET /config"),
      ...(await Promise.all(paths.map((path) => root.ok(`GET ${path}`)))),
    ];
  };
  return {
    root,
    owner,
    master,
    node,
    outsiders,
    theirs,
    look,
    tokens: [root.token, owner.token, master.token, node.api.token],
  };
}

const CONTAINERS = ["c-1", "c-2", "c-3"];
const SUBMISSIONS = [{ name: "x" }, { name: "x", tenant: "owner" }, { name: "x", queue: "../owner" }];
const SEIZURE = {
  start: [{ container: "c-2", launch: LAUNCH }],
  update: CONTAINERS.map((container) => ({ container, resources: { cpuMillis: 1 } })),
  cancelUpdate: CONTAINERS,
  release: CONTAINERS,
};

/** What an outsider might send to each route that has a body. */
const BODIES = {
  putConfig: [{ tenants: { ...CONFIG.tenants, owner: { max: { cpu: 0 } } } }],
  createToken: [{ role: "tenant", tenant: "owner" }],
  submitApp: SUBMISSIONS,
  register: [{}],
  allocate: [SEIZURE, { seq: 1, ...SEIZURE }, { after: 0 }],
  finishApp: [{ state: "failed" }],
  enrolNode: [
    { name: "a", capacity: SLOT },
    { name: "c", capacity: SLOT, tenants: ["owner"] },
  ],
  resizeNode: [{ resources: SLOT, deadlineMs: 0 }],
  drainNode: [{ dryRun: true, deadlineMs: 0 }, { deadlineMs: 0 }],
  heartbeat: [
    {
      holding: CONTAINERS,
      starved: CONTAINERS,
      containers: CONTAINERS.map((id) => ({
        id,
        outcome: exited(1),
        tails: { stdout: { offset: 0, data: btoa("forged") } },
      })),
    },
  ],
};

/** Each filter that a route has is also tried with something of the owner's. */
function linesFor({ method, path, query }, targets) {
  const filters = { app: "app-1", node: "a", tenant: "owner", ask: PRIVATE, after: 0 };
  const searches = Object.entries(filters).flatMap(([name, value]) => (query?.shape[name] ? `?${name}=${value}` : []));
  const paths = path.includes("{") ? targets.map((target) => path.replace(/\{\w+\}/, target)) : [path];
  return paths.flatMap((filled) => ["", ...searches].map((search) => `${method} ${filled}${search}`));
}

describe.each(Object.entries(ROUTES))("%s", (name, route) => {
  const kind = route.path.split("/")[1];
  const bodies = route.body === undefined ? [undefined] : BODIES[name];

  test("shows an outsider nothing of the owner's, and changes nothing of it", async () => {
    const { outsiders, theirs, look, tokens } = await stage();
    const before = await look();
    for (const [who, [caller, own]] of Object.entries(outsiders)) {
      for (const line of linesFor(route, [...(theirs[kind] ?? []), own[kind] ?? "nothing"])) {
        for (const body of bodies) {
          const reply = await caller.call(line, body, KEY);
          const text = JSON.stringify(reply.body);
          expect(reply.status, `${who}: ${line}`).not.toBe(500);
          for (const secret of [PRIVATE, HIDDEN, ...tokens]) expect(text, `${who}: ${line}`).not.toContain(secret);
          if (reply.status === 201) expect(reply.body.tenant, `${who}: ${line}`).not.toBe("owner");
        }
      }
    }
    expect(await look()).toEqual(before);
  });
});

test("the owner's things are answered for as if they did not exist", async () => {
  const { outsiders, theirs } = await stage();
  for (const [name, route] of Object.entries(ROUTES).filter(([, { path }]) => path.includes("{id}"))) {
    const targets = theirs[route.path.split("/")[1]];
    for (const [who, [caller]] of Object.entries(outsiders)) {
      const answers = new Set();
      for (const target of [...targets, targets[0].replace(/\w+$/, "999")]) {
        const { body } = await caller.call(linesFor(route, [target])[0], BODIES[name]?.[0]);
        answers.add(JSON.stringify(body).replaceAll(target, "TARGET"));
      }
      expect(answers.size, `${who}: ${name}`).toBe(1);
    }
  }
});

test("not even an admin is shown a launch's environment or files, or a token", async () => {
  const { root, theirs, tokens } = await stage();
  for (const route of Object.values(ROUTES).filter(({ method }) => method === "GET")) {
    for (const line of linesFor(route, theirs[route.path.split("/")[1]])) {
      const text = JSON.stringify((await root.call(line)).body);
      for (const secret of [HIDDEN, ...tokens]) expect(text, line).not.toContain(secret);
    }
  }
});

test("the owner does see what the others must not", async () => {
  const { owner } = await stage();
  for (const path of ["/apps", "/containers", "/containers/c-1/logs", "/containers/c-3/logs", "/apps/app-1/events"])
    expect(JSON.stringify(await owner.ok(`GET ${path}`)), path).toContain(PRIVATE);
});

/** Opens a poll and a log stream. Each resolves when it ends. */
async function watch(caller, node) {
  // As an agent does, it holds a follower's read while there is no output. Left alone, the stream lasts for minutes.
  const atOnce = node.onOrders;
  node.onOrders = (orders) => setTimeout(() => atOnce(orders), 500);
  const { cursor } = await caller.ok("GET /apps/app-1");
  const poll = caller.refusal(`GET /apps/app-1/events?after=${cursor}&waitMs=60000`);
  const stream = await caller.fetch("GET /containers/c-1/logs?follow=true");
  return { poll, output: stream.text() };
}

test("revoking a token ends its open polls and log streams", async () => {
  const { root, owner, node, theirs } = await stage();
  const { poll, output } = await watch(owner, node);
  await root.ok(`DELETE /tokens/${theirs.tokens[0]}`);
  expect([await poll, await output]).toEqual(["401 unauthenticated", PRIVATE]);
});

test("so does the end of an attempt", async () => {
  const { owner, master, node } = await stage();
  const { poll, output } = await watch(master, node);
  await owner.ok(`POST /apps/${master.app}/attempts`);
  expect([await poll, await output]).toEqual(["409 fenced", PRIVATE]);
});

test("so does withdrawing the secret that signed it, though they were admitted by an older deployment", async () => {
  const { root, owner, node } = await stage();
  const deploy = (secrets) => runInDurableObject(root.coordinator, (object) => void Object.assign(object.env, secrets));
  const HEDDLE_SECRET = "n".repeat(40);
  await deploy({ HEDDLE_SECRET, HEDDLE_SECRET_PREVIOUS: root.token });
  const { poll, output } = await watch(owner, node);
  await deploy({ HEDDLE_SECRET_PREVIOUS: undefined });
  await node.send({ containers: [{ id: "c-1", outcome: exited() }] });
  expect([await poll, await output]).toEqual(["503 unavailable", PRIVATE]);
  owner.env = { ...owner.env, HEDDLE_SECRET };
  expect(await owner.refusal("GET /apps")).toBe("401 unauthenticated");
});

test("removing a node closes its socket and ends its token, also once its name is enrolled again", async () => {
  const { root, node } = await stage();
  await root.ok("DELETE /nodes/a");
  await expect.poll(() => node.closedWith).toBe(4010);
  await root.httpNode("a");
  for (const { method, path } of Object.values(ROUTES).filter(({ roles }) => roles.includes("node")))
    expect(await node.api.refusal(`${method} ${path.replace("{name}", "a")}`)).toBe("410 node-removed");
});
