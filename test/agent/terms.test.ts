import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { MockServer } from "./mock-server.ts";
import { eviction, isAlive, numberIn, sh, update } from "./scratch.ts";

const HOUR_MS = 3_600_000;

/** An agent that runs `c-1`, which ignores SIGTERM. */
async function withContainer() {
  const server = await MockServer.start();
  const agent = await server.readyAgent();
  const script = `trap '' TERM; echo "$HEDDLE_STATUS_FILE"; echo $$ > ${server.dir}/pid; sleep 600`;
  server.launch("c-1", sh(script), { launch: { stopGraceMs: 100 } });
  const pid = await numberIn(`${server.dir}/pid`);
  const statusFile = (await server.read("c-1", { waitMs: 60_000 })).text.trim();
  return { server, agent, pid, status: () => JSON.parse(readFileSync(statusFile, "utf8")) };
}

describe("evictions", () => {
  test.for([-HOUR_MS, HOUR_MS])(
    "one holds while the agent is down, with the server's clock off by %d ms",
    async (leadMs) => {
      const { server, agent, pid, status } = await withContainer();
      server.clockLeadMs = leadMs;
      const sentAt = Date.now();
      server.setTerms("c-1", { eviction: eviction(server.now(), 1000, 1200) });
      await expect.poll(() => status().evictionReason).toBe("preempted");
      expect(status().deadlineAt).toSatisfy((at) => at >= sentAt + 1290 && at <= Date.now() + 1300);
      await agent.stop();
      await expect.poll(() => isAlive(pid)).toBe(false);
      await server.readyAgent();
      const { outcome, finishedAt } = await server.finished("c-1");
      expect(outcome).toEqual({ reason: "preempted", message: "another queue needs the room", signal: "SIGKILL" });
      expect(finishedAt).toBeGreaterThan(sentAt + 1000);
    },
  );

  test("one that was called off while the agent was down is dropped on its return", async () => {
    const { server, agent, status } = await withContainer();
    server.setTerms("c-1", { eviction: eviction(server.now(), HOUR_MS, HOUR_MS) });
    await expect.poll(status).toHaveProperty("deadlineAt");
    await agent.stop();
    server.setTerms("c-1", {});
    await server.readyAgent();
    await expect.poll(status).not.toHaveProperty("deadlineAt");
  });
});

describe("updates", () => {
  const answersIn = (heard) => heard.flatMap(({ containers = [] }) => containers.flatMap(({ update }) => update ?? []));

  test("an answer is repeated for as long as the set lists its update, also by the next agent", async () => {
    const { server, agent, status } = await withContainer();
    await server.running("c-1");
    server.intercept = ({ seq }) => server.send({ seq, wanted: server.set() });
    server.setTerms("c-1", { update: update(7) });
    await expect.poll(() => answersIn(server.heard)).toEqual([{ id: 7 }, { id: 7 }]);
    await agent.stop();
    server.intercept = undefined;
    await server.readyAgent();
    await expect.poll(() => server.answers.get("c-1")).toEqual({ id: 7 });
    expect(status().resources).toEqual(update(7).resources);
    server.release("c-1");
    expect((await server.finished("c-1")).update).toBeUndefined();
  });

  test("the newest of several that come at once is the one in force", async () => {
    const { server, status } = await withContainer();
    for (let id = 1; id < 20; id++) server.setTerms("c-1", { update: update(id, { memoryMiB: 200 - id }) });
    expect(await server.update("c-1", update(20, { memoryMiB: 300 }))).toBeUndefined();
    expect(status().resources.memoryMiB).toBe(300);
  });

  test("one that comes with the launch may still change the GPUs", async () => {
    const server = await MockServer.start();
    await server.readyAgent({ capacity: { gpus: 2 } });
    server.terms.set("c-1", { id: "c-1", update: update(1, { gpus: 2 }) });
    expect(await server.output("c-1", ["printenv", "CUDA_VISIBLE_DEVICES"])).toBe("0,1\n");
    expect(server.answers.get("c-1")).toEqual({ id: 1 });
  });
});
