import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { MockServer, problem } from "./mock-server.ts";
import { isAlive, numberIn, sh, untilExists } from "./scratch.ts";

const idsUpTo = (count) => Array.from({ length: count }, (_, index) => `c-${index}`);

async function joined() {
  const server = await MockServer.start();
  return { server, agent: await server.readyAgent() };
}

describe("heartbeats", () => {
  test("the first gives a full account, and idle ones give only usage and the forecast", async () => {
    const { server } = await joined();
    server.heartbeatMs = 20;
    server.send({});
    await expect.poll(() => server.heard.length).toBeGreaterThan(3);
    const [first, ...idle] = server.heard;
    const machine = { address: "127.0.0.1", capacity: server.options().capacity };
    expect(first).toEqual({
      v: 1,
      seq: 1,
      generation: 0,
      holding: [],
      containers: [],
      machine,
      usage: expect.anything(),
      forecast: { system: expect.anything(), containers: [], lendsMemory: false },
    });
    for (const heartbeat of idle) expect(Object.keys(heartbeat)).toEqual(["seq", "generation", "usage", "forecast"]);
  });

  test("one is in flight at most, and what does not fit in it follows", async () => {
    const { server, agent } = await joined();
    const unanswered = [];
    server.intercept = (heartbeat) => unanswered.push(heartbeat);
    server.launch(idsUpTo(40), sh("head -c 20000 /dev/zero; head -c 20000 /dev/zero >&2; exit 1"));
    await expect.poll(() => unanswered.length > 0 && agent.running()).toBe(0);
    expect(unanswered).toHaveLength(1);
    server.intercept = undefined;
    server.answer(unanswered[0]);
    for (const id of idsUpTo(40)) {
      const { offset, data } = (await server.finished(id)).tails.stderr;
      expect([offset, atob(data).length]).toEqual([20_000 - LIMITS.tailBytes, LIMITS.tailBytes]);
    }
  });

  test("only a failure carries tails, and only of streams that have output", async () => {
    const { server } = await joined();
    server.launch(["good", "bad"], sh("echo hi; exit $HEDDLE_INDEX"));
    expect((await server.finished("good")).tails).toBeUndefined();
    expect((await server.finished("bad")).tails).toEqual({ stdout: { offset: 0, data: btoa("hi\n") } });
  });

  test.for([true, false])("one that is refused is sent again whole (seq echoed: %s)", async (isEchoed) => {
    const server = await MockServer.start();
    server.intercept = ({ seq }) => {
      server.intercept = undefined;
      server.send({ seq: isEchoed ? seq : undefined, problem: problem("unavailable") });
    };
    await server.readyAgent();
    expect(server.upgrades).toHaveLength(1);
    expect(server.heard[1]).toEqual({ ...server.heard[0], seq: 2, usage: expect.anything() });
  });

  test("an outcome is repeated, without spinning, until a set no longer lists it", async () => {
    const { server } = await joined();
    const heardAtMs = [];
    server.intercept = ({ seq, containers }) => {
      if (containers?.[0].outcome) heardAtMs.push(performance.now());
      server.send({ seq });
    };
    server.launch("c-1", ["true"]);
    await expect.poll(() => heardAtMs.length).toBeGreaterThan(2);
    expect(heardAtMs[2] - heardAtMs[1]).toBeGreaterThan(500);
  });

  test("a message that is not JSON costs only the connection", async () => {
    const { server } = await joined();
    server.socket.send("<html>");
    await expect.poll(() => server.heard.filter(({ machine }) => machine).length).toBe(2);
    expect(await server.output("c-1", ["echo", "hi"])).toBe("hi\n");
  });
});

describe("the wanted set", () => {
  test("an old set starts nothing again, also after a restart", async () => {
    const { server, agent } = await joined();
    server.launch("c-1", sh(`echo ran >> ${server.dir}/ran`));
    const old = server.set();
    await server.finished("c-1");
    await server.read("c-1");
    await agent.stop();
    server.intercept = (heartbeat) => {
      server.send({ wanted: old });
      server.answer(heartbeat);
    };
    await server.readyAgent();
    await server.output("c-2", ["true"]);
    expect(readFileSync(`${server.dir}/ran`, "utf8")).toBe("ran\n");
  });

  test("a launch that was lost on its way is asked for", async () => {
    const { server } = await joined();
    const { socket } = server;
    server.socket = undefined;
    server.launch("c-1", ["true"]);
    server.socket = socket;
    server.send({ wanted: { ...server.set(), launches: [] } });
    expect((await server.finished("c-1")).outcome.exitCode).toBe(0);
  });

  test("an unknown container is lost if it should be running, and simply ends if it should stop", async () => {
    const { server } = await joined();
    server.wanted.set("c-1", { running: true });
    server.release("c-2");
    expect((await server.finished("c-1")).outcome.reason).toBe("node-lost");
    const outcome = { reason: "released", message: "released" };
    expect(await server.finished("c-2")).toEqual({ id: "c-2", finishedAt: expect.any(Number), outcome });
  });

  test("a stop that was ordered during an outage is carried out on return, and the node goes on working", async () => {
    const { server } = await joined();
    server.launch("c-1", ["sleep", "600"]);
    const { startedAt } = await server.running("c-1");
    server.socket.terminate();
    server.release("c-1");
    expect(await server.finished("c-1")).toMatchObject({
      startedAt,
      outcome: { reason: "released", signal: "SIGTERM" },
    });
    expect(await server.output("c-2", ["echo", "next"])).toBe("next\n");
  });

  test("a stray is stopped in silence, and the agent says when it has gone", async () => {
    const { server } = await joined();
    server.launch("c-1", sh(`trap '' TERM; echo $$ > ${server.dir}/pid; sleep 600`), { launch: { stopGraceMs: 100 } });
    const pid = await numberIn(`${server.dir}/pid`);
    await server.running("c-1");
    server.socket.terminate();
    server.wanted.clear();
    server.push();
    await expect
      .poll(() => server.heard.flatMap(({ holding }) => (holding ? [holding] : [])))
      .toEqual([[], ["c-1"], []]);
    expect([isAlive(pid), server.outcomes.size]).toEqual([false, 0]);
  });

  test("the agent also says so of a stray that ended before it was known to be one", async () => {
    const { server, agent } = await joined();
    server.launch("c-1", sh(untilExists(`${server.dir}/go`)));
    await server.running("c-1");
    server.intercept = () => writeFileSync(`${server.dir}/go`, "");
    server.socket.terminate();
    await expect.poll(() => agent.running()).toBe(0);
    Object.assign(server, { intercept: undefined, wanted: new Map(), generation: 100 });
    expect(server.heard.at(-1).holding).toEqual(["c-1"]);
    server.answer(server.heard.at(-1));
    await expect.poll(() => server.heard.at(-1).holding).toEqual([]);
  });

  test("the agent puts right what the server has from a message that was overtaken", async () => {
    const { server } = await joined();
    Object.assign(server, { hasStrays: true, fault: "its disk was full" });
    server.push();
    await expect.poll(() => [server.hasStrays, server.fault]).toEqual([false, undefined]);
  });

  test("every container runs exactly once while the agent is killed again and again", async () => {
    const server = await MockServer.start();
    const entry = new URL("../../src/agent/index.ts", import.meta.url).href;
    const program = `(await import(${JSON.stringify(entry)})).startAgent(${JSON.stringify(server.options())})`;
    const ids = idsUpTo(300);
    for (let round = 0; round < 5; round++) {
      const child = spawn(process.execPath, ["--input-type=module", "-e", program], { stdio: "ignore" });
      onTestFinished(() => child.kill("SIGKILL"));
      await expect.poll(() => server.heard.filter(({ machine }) => machine).length).toBe(round + 1);
      server.intercept = (heartbeat) =>
        round % 2 === 0 || heartbeat.seq > 3 ? child.kill("SIGKILL") : server.answer(heartbeat);
      server.launch(ids.slice(round * 60, round * 60 + 60), sh(`echo $HEDDLE_CONTAINER >> ${server.dir}/ran; exit 3`));
      await once(child, "exit");
      server.intercept = undefined;
    }
    await server.readyAgent();
    for (const id of ids) expect((await server.finished(id)).outcome.exitCode).toBe(3);
    expect(readFileSync(`${server.dir}/ran`, "utf8").trim().split("\n").sort()).toEqual(ids.sort());
  });
});

describe("log reads", () => {
  test("one is answered by output, even if it came before the launch, and then by the end", async () => {
    const { server } = await joined();
    const early = server.read("c-1", { waitMs: 60_000 });
    server.launch("c-1", sh(`echo one; ${untilExists(`${server.dir}/go`)}`));
    expect(await early).toEqual({ offset: 0, size: 4, state: "open", text: "one\n" });
    expect(await server.read("c-1", { offset: 4, waitMs: 10 })).toEqual({
      offset: 4,
      size: 4,
      state: "open",
      text: "",
    });
    const last = server.read("c-1", { offset: 4, waitMs: 60_000 });
    writeFileSync(`${server.dir}/go`, "");
    expect(await last).toEqual({ offset: 4, size: 4, state: "closed", text: "" });
  });

  test("logs outlive their container and the agent, and come in bounded chunks", async () => {
    const { server, agent } = await joined();
    await server.output("silent", ["true"]);
    await server.output("loud", sh("head -c 300000 /dev/zero"));
    await agent.stop();
    await server.readyAgent();
    expect(await server.read("silent", { stream: "stderr" })).toMatchObject({ size: 0, state: "closed" });
    expect(await server.read("loud")).toMatchObject({ size: 300_000, text: "\0".repeat(LIMITS.logReadBytes) });
    expect(await server.read("never", { waitMs: 60_000 })).toMatchObject({ state: "unknown" });
  });

  test("an id is never taken for a path", async () => {
    const { server } = await joined();
    writeFileSync(`${server.dir}/outside.stdout`, "\u0004\0\0\0\0\0\0\0text");
    expect(await server.read("../../outside")).toMatchObject({ state: "unknown", text: "" });
    expect(await server.output("../../made", ["echo", "hi"])).toBe("hi\n");
    expect(existsSync(`${server.dir}/made.stdout`)).toBe(false);
  });
});
