import { readdirSync, readlinkSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { SYSTEM_PATH } from "../../src/agent/launches.ts";
import { gpuDevices, nodeNameOf } from "../../src/agent/machine.ts";
import { mergePeaks } from "../../src/agent/peaks.ts";
import { freePort } from "../../src/agent/ports.ts";
import { CLAIMS_DIR, claimUid } from "../../src/agent/users.ts";
import { MockServer } from "./mock-server.ts";
import { IS_ROOT, scratchDir, sh } from "./scratch.ts";

const parseEnv = (text) =>
  Object.fromEntries(
    text
      .trim()
      .split("\n")
      .map((line) => line.split(/=(.*)/, 2)),
  );

test("a container sees the documented variables and none of the agent's", async () => {
  const server = await MockServer.start();
  await server.readyAgent();
  const launch = { env: { MINE: "a=b", LANG: "C", HEDDLE_INDEX: "9", HEDDLE_DIR: "/", CUDA_VISIBLE_DEVICES: "0" } };
  const env = parseEnv(await server.output("c-1", ["env"], { launch, ports: ["web-ui"] }));
  expect(env).toEqual({
    HEDDLE_APP: "a-1",
    HEDDLE_CONTAINER: "c-1",
    HEDDLE_INDEX: "0",
    HEDDLE_COUNT: "1",
    HEDDLE_CPU_MILLIS: "500",
    HEDDLE_MEMORY_MIB: "256",
    HEDDLE_ADDRESS: "127.0.0.1",
    HEDDLE_PORT_WEB_UI: String(server.outcomes.get("c-1").ports["web-ui"]),
    HEDDLE_DIR: expect.stringContaining("/work/c-1"),
    HEDDLE_STATUS_FILE: `${env.HEDDLE_DIR}.json`,
    CUDA_VISIBLE_DEVICES: "",
    PATH: SYSTEM_PATH,
    HOME: homedir(),
    TMPDIR: env.HEDDLE_DIR,
    LANG: "C",
    USER: expect.any(String),
    PYTHONUNBUFFERED: "1",
    MINE: "a=b",
  });
  const master = parseEnv(await server.output("c-2", ["env"], { token: "attempt" }));
  expect(master).toMatchObject({ HEDDLE_TOKEN: "attempt", HEDDLE_URL: server.url, HEDDLE_CLUSTER: "default" });
});

test("a GPU belongs to one container at a time, also across a restart", async () => {
  vi.stubEnv("CUDA_VISIBLE_DEVICES", "4, 6,7");
  onTestFinished(() => vi.unstubAllEnvs());
  const server = await MockServer.start();
  const gpus = (count) => ({ resources: { cpuMillis: 1, memoryMiB: 64, gpus: count } });
  const show = ["printenv", "CUDA_VISIBLE_DEVICES"];
  const agent = await server.readyAgent({ capacity: {} });
  expect(server.enrolments[0].request.capacity.gpus).toBe(3);
  server.launch("holder", ["sleep", "600"], gpus(2));
  await server.running("holder");
  await agent.stop();
  await server.readyAgent({ capacity: {} });
  expect(await server.output("c-1", show, gpus(1))).toBe("7\n");
  server.launch("c-2", show, gpus(2));
  expect((await server.finished("c-2")).outcome).toMatchObject({
    reason: "launch-failed",
    message: expect.stringContaining("1 are free"),
  });
  server.release("holder");
  await server.finished("holder");
  expect(await server.output("c-3", show, gpus(3))).toBe("4,6,7\n");
});

test("the agent offers only the GPUs that it may use itself", () => {
  expect(["", "-1", "1,-1,2", "GPU-a,GPU-b"].map((visible) => gpuDevices(undefined, visible))).toEqual([
    [],
    [],
    ["1"],
    ["GPU-a", "GPU-b"],
  ]);
  expect(gpuDevices(2, undefined)).toEqual(["0", "1"]);
  expect(() => gpuDevices(2, "5")).toThrow(/CUDA_VISIBLE_DEVICES allows this agent 1/);
});

test("a port is neither one that a container has nor one that something listens on", () => {
  const [busy, free] = [freePort(new Set()), freePort(new Set())];
  const listener = createServer().listen(busy);
  onTestFinished(() => listener.close());
  const allBut = (...ports) =>
    new Set(Array.from({ length: 65_536 }, (_, port) => port).filter((port) => !ports.includes(port)));
  expect(() => freePort(allBut(busy))).toThrow(/no free port/);
  listener.close();
  expect(freePort(allBut(free))).toBe(free);
});

test("any host name becomes a valid node name", () => {
  expect(["Ann’s Mac.local", "_x", "", "a".repeat(80)].map(nodeNameOf)).toEqual([
    "Ann-s-Mac.local",
    "x",
    "node",
    "a".repeat(63),
  ]);
});

test("peaks keep a container that ended, so that its load is not taken for the system's", () => {
  const use = (id, cpuMillis) => ({ id, cpuMillis, memoryMiB: 10 });
  const before = { cpuMillis: 2500, memoryMiB: 100, containers: [use("a", 1000), use("b", 1000)] };
  const peaks = mergePeaks(before, { cpuMillis: 1400, memoryMiB: 120, containers: [use("a", 900)] });
  expect(peaks).toEqual({ ...before, memoryMiB: 120 });
});

test("no two tenants get one uid, however their names hash", () => {
  const [claims, range] = [scratchDir(), { first: 60_800, count: 3 }];
  const uids = ["a", "b", "c"].map((tenant) => claimUid(tenant, claims, range));
  expect(uids.toSorted()).toEqual([60_800, 60_801, 60_802]);
  expect(["c", "b", "a"].map((tenant) => claimUid(tenant, claims, range))).toEqual(uids.toReversed());
  expect(() => claimUid("d", claims, range)).toThrow(/no user id left/);
  expect(() => claimUid("d", claims, { first: 0, count: 1 })).toThrow(/no user id left/);
});

describe.runIf(IS_ROOT)("under root", () => {
  test("each tenant has a user of its own, the same after a restart, or the account given for it", async () => {
    const cluster = `test-${process.pid}`;
    onTestFinished(() => {
      const claims = readdirSync(CLAIMS_DIR).map((uid) => join(CLAIMS_DIR, uid));
      for (const claim of claims) if (readlinkSync(claim).startsWith(`${cluster}/`)) rmSync(claim);
    });
    const server = await MockServer.start();
    const options = { personal: false, cluster, runAs: { web: "nobody" } };
    const uidOf = async (id, tenant) => Number(await server.output(id, ["id", "-u"], { tenant }));
    const agent = await server.readyAgent(options);
    const uids = [await uidOf("c-1", "etl"), await uidOf("c-2", "ml")];
    expect(new Set([0, ...uids]).size).toBe(3);
    await agent.stop();
    await server.readyAgent(options);
    expect(await uidOf("c-3", "ml")).toBe(uids[1]);
    expect(await server.output("c-4", sh("id -un; echo $USER"), { tenant: "web" })).toBe("nobody\nnobody\n");
  });

  test.for([
    ["root", /never runs as root/],
    ["no-such-account", /does not have/],
  ])("--run-as %s is refused", async ([account, message]) => {
    const server = await MockServer.start();
    await expect(server.agent({ personal: false, runAs: { etl: account } })).rejects.toThrow(message);
  });
});
