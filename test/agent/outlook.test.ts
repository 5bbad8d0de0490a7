import { EventEmitter } from "node:events";
import { expect, test } from "vitest";
import { Outlook } from "../../src/agent/outlook.ts";
import { MockServer } from "./mock-server.ts";
import { eater, update } from "./scratch.ts";

test("a container that becomes warm, a jump in its use and its growth are each told without waiting", async () => {
  const server = await MockServer.start();
  server.heartbeatMs = 3_600_000;
  server.lending = { warmupMs: 1000, windowMs: 60_000, evictAt: 0.95 };
  await server.readyAgent({ capacity: { cpuMillis: 64_000, memoryMiB: 1024 } });
  const warm = () => server.heard.findLast(({ forecast }) => forecast).forecast.containers;
  server.launch("a", eater(100));
  const pid = Number((await server.read("a", { waitMs: 30_000 })).text);
  await expect.poll(warm).toMatchObject([{ id: "a" }]);
  process.kill(pid, "SIGUSR2");
  await expect.poll(() => warm()[0].memoryMiB).toBeGreaterThan(80);
  await server.update("a", update(1, { memoryMiB: 512 }));
  expect(server.heard.find(({ containers }) => containers?.[0]?.update).forecast.containers).toEqual([]);
});

test("containers that warm up together share a heartbeat, and starvation is news each minute", () => {
  const node = { cpuMillis: 8000, memoryMiB: 8000 };
  const lending = { warmupMs: 10_000, windowMs: 60_000 };
  const driver = Object.assign(new EventEmitter(), { containers: new Map(), sample: node, lending });
  const outlook = new Outlook(driver, { capacity: node, whole: node, lendsMemory: false });
  const told = [];
  outlook.take();
  outlook.on("news", () => told.push(outlook.take()));
  for (let tick = 0; tick < 4 * 130; tick++) {
    if (tick < 5) driver.containers.set(`c-${tick}`, { allotment: update(0, { execution: "opportunistic" }) });
    const containers = [...driver.containers.keys()].map((id) => ({ id, cpuMillis: 0, memoryMiB: 1 }));
    driver.emit("sample", { ...node, containers }, { elapsedMs: 250, unseen: 0, runnable: ["c-3"] });
  }
  expect(told.map(({ forecast, starved }) => starved ?? forecast.containers.length)).toEqual([1, 5, ["c-3"], ["c-3"]]);
});

test("the policy in a wanted set defends the machine while the server is away", async () => {
  const server = await MockServer.start();
  server.lending = { warmupMs: 1000, windowMs: 60_000, evictAt: 0.5 };
  const agent = await server.readyAgent({ capacity: { cpuMillis: 1000, memoryMiB: 256 } });
  server.launch("a", eater(150), { execution: "opportunistic" });
  const pid = Number((await server.read("a", { waitMs: 30_000 })).text);
  server.socketRefusal = "unavailable";
  server.socket.terminate();
  process.kill(pid, "SIGUSR2");
  await expect.poll(agent.running).toBe(0);
  server.socketRefusal = undefined;
  expect((await server.finished("a")).outcome.reason).toBe("pressure");
});
