import { readFileSync, statSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { layoutOf } from "../../src/agent/data-directory.ts";
import { Journal } from "../../src/agent/keeper/journal.ts";
import { enrolledIn } from "../../src/cli/service/enrolled.ts";
import { CLOSE } from "../../src/protocol/agent-protocol.ts";
import { MockServer } from "./mock-server.ts";
import { isAlive, numberIn, scratchDir, sh } from "./scratch.ts";

async function withRunningContainer() {
  const server = await MockServer.start();
  const agent = await server.readyAgent();
  server.launch("c-1", sh(`echo old; echo $$ > ${server.dir}/pid; exec sleep 600`));
  await server.running("c-1");
  return { server, agent, pid: await numberIn(`${server.dir}/pid`) };
}

test("enrolling is retried with one key, across a restart too, and the token is then kept privately", async () => {
  const server = await MockServer.start();
  server.enrolRefusals = Array(100).fill("unavailable");
  const first = await server.agent();
  await expect.poll(() => server.enrolments.length).toBeGreaterThan(1);
  await first.stop();
  await expect(first.done).resolves.toBeUndefined();
  server.enrolRefusals = [];
  await (await server.readyAgent()).stop();
  const count = server.enrolments.length;
  await server.readyAgent({ name: undefined });
  expect(new Set(server.enrolments.map(({ key }) => key)).size).toBe(1);
  expect([server.enrolments.length, server.upgrades]).toEqual([count, [`node-${count}`, `node-${count}`]]);
  expect(statSync(`${server.dir}/data/enrolment.json`).mode & 0o777).toBe(0o600);
});

test.for([
  ["name-in-use", /another --name.*heddle node rm n/],
  ["unauthenticated", /token was refused.*join or admin/],
])("a refusal to enrol (%s) ends the agent with advice, and does not bind its directory", async ([code, advice]) => {
  const server = await MockServer.start();
  server.enrolRefusals = [code];
  const agent = await server.agent();
  await expect(agent.done).rejects.toThrow(advice);
  await expect(agent.ready).rejects.toThrow(advice);
  await server.readyAgent({ name: "other" });
});

test("a data directory serves one agent, one node and one cluster, in a format that is known", async () => {
  const server = await MockServer.start();
  const agent = await server.readyAgent();
  await expect(server.agent()).rejects.toThrow(/in use by another Heddle process/);
  await agent.stop();
  await expect(server.agent({ name: "m" })).rejects.toThrow(/belongs to node n of cluster default/);
  await expect(server.agent({ cluster: "other" })).rejects.toThrow(/belongs to node n of cluster default/);
  await expect((await server.agent({ tenants: ["etl"] })).done).rejects.toThrow(/for tenants \*.*node rm n/);
  writeFileSync(`${server.dir}/data/enrolment.json`, '{"format":2}');
  await expect(server.agent()).rejects.toThrow(/format 2/);
});

test("a data directory in which a tenant could replace the agent's files is refused", async () => {
  const server = await MockServer.start();
  const dataDir = scratchDir(0o777);
  await expect(server.agent({ dataDir, personal: false })).rejects.toThrow(/Anyone can write to .* chmod o-w/);
});

test("a removed node stops its containers and gives up", async () => {
  const { server, agent, pid } = await withRunningContainer();
  server.socket.close(CLOSE.removed);
  await expect(agent.done).rejects.toThrow(/was removed/);
  expect(isAlive(pid)).toBe(false);
  expect(readFileSync(`${server.dir}/data/enrolment.json`, "utf8")).not.toContain("node-1");
});

test.for(["node-removed", "unauthenticated"])(
  "after %s at start-up, the agent enrols afresh with a clean slate",
  async (code) => {
    const { server, agent, pid } = await withRunningContainer();
    await agent.stop();
    Object.assign(server, { socketRefusal: code, generation: 0, wanted: new Map() });
    await server.readyAgent();
    expect([isAlive(pid), server.upgrades.at(-1)]).toEqual([false, "node-2"]);
    expect(server.enrolments[1].key).not.toBe(server.enrolments[0].key);
    expect(await server.output("c-1", ["true"])).toBe("");
  },
);

test("a refused token stops no work, unless a new enrolment succeeds at start-up", async () => {
  const { server, agent, pid } = await withRunningContainer();
  server.socketRefusal = "unauthenticated";
  server.socket.terminate();
  await expect.poll(() => server.upgrades.length).toBeGreaterThan(2);
  await agent.stop();
  expect(server.enrolments).toHaveLength(1);
  server.enrolRefusals = ["unauthenticated"];
  await expect((await server.agent()).done).rejects.toThrow(/token was refused/);
  server.socketRefusal = undefined;
  await server.readyAgent();
  expect([isAlive(pid), server.upgrades.at(-1)]).toEqual([true, "node-1"]);
});

test("a machine moves to a server that does not know it only once it has reported all its work, and keeps its address till then", async () => {
  const { server, agent, pid } = await withRunningContainer();
  const other = await MockServer.start();
  other.socketRefusal = "unauthenticated";
  const address = () => enrolledIn(server.options().dataDir)?.url;
  await agent.stop();
  await expect((await server.agent({ url: other.url })).done).rejects.toThrow(/would lose its work/);
  expect([isAlive(pid), other.enrolments, address()]).toEqual([true, [], server.url]);

  process.kill(pid);
  const records = () => [...new Journal(layoutOf(server.options().dataDir).journal).records.values()];
  await expect.poll(records).toMatchObject([{ state: "finished" }]);
  await expect((await server.agent({ url: other.url })).done).rejects.toThrow(/would lose its work/);

  const back = await server.readyAgent();
  await expect.poll(records).toEqual([]);
  await back.stop();
  await server.agent({ url: other.url });
  await expect.poll(address).toBe(other.url);
});

test("a saved login does not end a machine's work for another cluster at the same address", async () => {
  const { server, agent, pid } = await withRunningContainer();
  await agent.stop();
  server.socketRefusal = "unauthenticated";
  await expect((await server.agent({ isTokenSaved: true })).done).rejects.toThrow(/would lose its work.*HEDDLE_TOKEN/);
  expect([isAlive(pid), server.enrolments.length]).toEqual([true, 1]);
});

test("a new address at which the node is known is kept, and work goes on", async () => {
  const { server, agent, pid } = await withRunningContainer();
  await agent.stop();
  const url = server.url.replace("127.0.0.1", "127.1");
  await server.readyAgent({ url });
  expect([isAlive(pid), enrolledIn(server.options().dataDir)?.url]).toEqual([true, url]);
});

test("a fenced agent gives up and leaves its work running", async () => {
  const { server, agent, pid } = await withRunningContainer();
  server.socket.close(CLOSE.fenced);
  await expect(agent.done).rejects.toThrow(/Another agent/);
  expect((await server.readyAgent()).running()).toBe(1);
  expect(isAlive(pid)).toBe(true);
});

test("a token in the orders replaces the one on disk", async () => {
  const server = await MockServer.start();
  const agent = await server.readyAgent();
  server.send({ token: "rolled" });
  await server.read("c-1");
  await agent.stop();
  await server.readyAgent();
  expect(server.upgrades).toEqual(["node-1", "rolled"]);
});

test("an agent that is not root serves exactly one tenant", async () => {
  vi.spyOn(process, "getuid").mockReturnValue(1000);
  onTestFinished(() => vi.restoreAllMocks());
  const server = await MockServer.start();
  const join = async (name, tenants, fields?) => {
    server.identity = { role: "join", tenants };
    await server.readyAgent({ personal: false, dataDir: `${server.dir}/${name}`, ...fields });
    return server.enrolments.at(-1).request.tenants;
  };
  expect(await join("a", ["etl"])).toEqual(["etl"]);
  expect(await join("b", "*")).toEqual(["default"]);
  expect(await join("c", "*", { tenants: ["ml"] })).toEqual(["ml"]);
  await expect(join("d", ["etl", "ml"])).rejects.toThrow(/--tenant with one of: etl, ml/);
  await expect(join("e", "*", { tenants: ["etl", "ml"] })).rejects.toThrow(/cannot keep tenants apart/);
  await expect(join("f", "*", { runAs: { etl: "nobody" } })).rejects.toThrow(/needs an agent that runs as root/);
});
