/** Changes to running containers, through the whole agent. */
import { expect, test } from "vitest";
import { MockServer } from "../agent/mock-server.ts";
import { eater, isAlive, sh, update } from "../agent/scratch.ts";
import { cpuSharesOf, SPIN } from "./guest.ts";

async function joined() {
  const server = await MockServer.start();
  await server.readyAgent({ personal: false, driver: "cgroup" });
  const printed = (id, text) => expect.poll(async () => (await server.read(id)).text).toContain(text);
  async function start(id, command, size?) {
    server.launch(id, command, { resources: update(0, size).resources });
    await printed(id, "\n");
    return Number.parseInt((await server.read(id)).text, 10);
  }
  return { server, printed, start };
}

test("a process that dies at 100 MiB survives the same allocation after growing, and a shrink below its use", async () => {
  const { server, printed, start } = await joined();
  process.kill(await start("small", eater(150), { memoryMiB: 100 }), "SIGUSR2");
  expect((await server.finished("small")).outcome.reason).toBe("out-of-memory");

  const pid = await start("grown", eater(150), { memoryMiB: 100 });
  expect(await server.update("grown", update(1, { memoryMiB: 400 }))).toBeUndefined();
  process.kill(pid, "SIGUSR2");
  await printed("grown", "has 150");
  expect(await server.update("grown", update(2, { memoryMiB: 100 }))).toMatchObject({ code: "memory-in-use" });
  process.kill(pid, "SIGUSR2");
  await printed("grown", "has 300");
  expect(isAlive(pid)).toBe(true);
});

test("demoted work gets under 5% of a CPU that guaranteed work wants, and its share again once promoted", async () => {
  const { server, start } = await joined();
  const pids = [await start("changed", sh(SPIN)), await start("rival", sh(SPIN))];
  const share = async (when) => {
    const [changed, rival] = await cpuSharesOf(pids, when);
    return changed / (changed + rival);
  };
  expect(await share("both guaranteed")).toBeCloseTo(0.5, 1);
  await server.update("changed", update(1, { execution: "opportunistic" }));
  expect(await share("the first demoted")).toBeLessThan(0.05);
  await server.update("changed", update(2));
  await expect.poll(() => share("the first promoted")).toBeCloseTo(0.5, 1);
});

test("CPU is shared in proportion to size, and is limited to it on an idle machine", async () => {
  const { server, start } = await joined();
  const pids = [await start("small", sh(SPIN)), await start("large", sh(SPIN), { cpuMillis: 3000 })];
  const [small, large] = await cpuSharesOf(pids, "1 CPU against 3");
  expect(small / (small + large)).toBeCloseTo(0.25, 1);
  server.release("large");
  await server.update("small", update(1, { cpuMillis: 200 }));
  expect((await cpuSharesOf([pids[0]], "0.2 CPUs, alone"))[0]).toBeLessThan(0.25);
});
