/** `scripts/fixtures/scenario.ts` tells how the stored state came about. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { databasesIn, dump } from "../../scripts/fixtures/databases.ts";
import { filesIn } from "../../scripts/fixtures/files.ts";
import { FAILING_JOB } from "../../scripts/fixtures/scenario.ts";
import { FIXTURES, Fixture } from "./fixture.ts";

const idOf = (fixture, name) => fixture.answers["/apps"].items.find((app) => app.name === name).id;
const EXITED = { reason: "exited", exitCode: 0, message: "exited with code 0" };

describe.for(FIXTURES)("%s", (name) => {
  test("the API answers as it did when the data was stored", async () => {
    const fixture = new Fixture(name);
    await fixture.serve();
    expect(Object.keys(fixture.answers).length).toBeGreaterThan(30);
    for (const [path, answer] of Object.entries(fixture.answers)) {
      const headers = { Authorization: `Bearer ${fixture.secret}` };
      const reply = await fetch(`${fixture.url}/v1/clusters/default${path}`, { headers });
      // A later version may add fields.
      expect(await reply.json(), path).toMatchObject(answer);
    }
  });

  test("tokens, idempotency keys, kept output and a master's attempt still hold", async () => {
    const fixture = new Fixture(name);
    const { heddle } = await fixture.serve();
    const { id, role } = fixture.answers["/tokens"].items[0];
    expect(await fixture.client(await fixture.token({ id, role })).whoami()).toMatchObject({ tenant: "etl" });
    expect((await heddle.submitApp(FAILING_JOB, "once")).id).toBe(idOf(fixture, "failed"));
    const [failed] = (await heddle.listContainers({ app: idOf(fixture, "failed") })).items;
    expect(await heddle.logText(failed.id)).toBe("naïve\n");
    expect(await heddle.createAttempt(idOf(fixture, "owner"))).toMatchObject({ attempt: 2, asks: [{ waiting: 1 }] });
  });

  test("a finished application is found by its name and its queue", async () => {
    const fixture = new Fixture(name);
    const { heddle } = await fixture.serve();
    const { id, queue } = await heddle.getApp(idOf(fixture, "failed"));
    expect((await heddle.listApps({ search: "FAILED", queue })).items).toMatchObject([{ id }]);
  });

  test("room goes to those for whom it was kept, and an index that was owed a run gets it", async () => {
    const fixture = new Fixture(name);
    const { heddle } = await fixture.serve();
    const launchedAfter = async (node, ended) => {
      const containers = ended.map(({ id, startedAt }) => ({ id, startedAt, outcome: EXITED }));
      const { wanted } = await fixture.client(await fixture.nodeToken(node)).heartbeat(node, { containers });
      return wanted.launches.map(({ app, launch }) => [app, launch.command]);
    };
    const live = fixture.answers["/containers"].items.filter(({ state }) => state !== "finished");
    const victims = live.filter(({ deadlineAt }) => deadlineAt !== undefined);
    const holders = live.filter(({ node }) => node === "leased");
    expect(await launchedAfter("polled", victims)).toEqual([[idOf(fixture, "owner"), ["sleep", "600"]]]);
    expect(await launchedAfter("leased", holders)).toEqual([[idOf(fixture, "wide"), ["sleep", "600"]]]);

    const { token } = await heddle.enrolNode({ name: "removed", capacity: { cpuMillis: 1000, memoryMiB: 1024 } });
    const { wanted } = await fixture.client(token).heartbeat("removed");
    expect(wanted.launches).toMatchObject([{ app: idOf(fixture, "orphan"), containers: [{ index: 0 }] }]);
  });

  test("the agent comes back as the same node, reports the outcome that it kept, and runs lost work again", async () => {
    const fixture = new Fixture(name);
    const { heddle } = await fixture.serve();
    await fixture.restoreAgent();
    await (await fixture.startAgent()).ready;
    const containersOf = async (app) => (await heddle.listContainers({ app: idOf(fixture, app) })).items;

    await heddle.wait(idOf(fixture, "ended"));
    const [ended] = await containersOf("ended");
    expect([ended.outcome.exitCode, await heddle.logText(ended.id)]).toEqual([42, "up\n"]);
    await expect
      .poll(() => containersOf("running"))
      .toMatchObject([{ outcome: { reason: "node-lost" } }, { state: "running" }]);
    for (const { id } of await containersOf("running")) await expect.poll(() => heddle.logText(id)).toBe("up\n");
    await heddle.cancelApp(idOf(fixture, "running"));
    await heddle.wait(idOf(fixture, "running"));
  });
});

describe("a newer format is refused, and left as it is", () => {
  const newest = FIXTURES.at(-1);

  test.for([
    [
      "cluster",
      "Coordinator",
      (text) => text.replace(/INSERT INTO migrations .*/, "$&INSERT INTO migrations VALUES (63);"),
    ],
    // As V8 serializes them: the key `format`, and a small integer at twice its value.
    ["node", "NodeObject", (text) => text.replace(/(666F726D617449)../, "$17E")],
  ])("of a %s", async ([what, className, edit]) => {
    const fixture = new Fixture(newest, edit);
    const paths = databasesIn(fixture.serverDir).filter((path) => path.includes(className));
    // The dump would show a write that had got only as far as SQLite's log.
    const stored = () =>
      paths.map((path) => join(fixture.serverDir, path)).map((path) => [readFileSync(path, "hex"), dump(path)]);
    const before = stored();
    const { heddle, stop } = await fixture.serve();
    const node = fixture.client(await fixture.nodeToken("polled"));
    const problem = { status: 503, detail: expect.stringMatching(`this ${what} is stored in format 63, .* newer`) };
    await expect(heddle.getNode("polled")).rejects.toMatchObject({ problem });
    await expect(node.heartbeat("polled", { holding: [] })).rejects.toMatchObject({ problem: { status: 503 } });
    await stop();
    expect(stored()).toEqual(before);
  });

  test.for(["enrolment.json", "keeper/journal"])("of the agent's %s", async (file) => {
    const fixture = new Fixture(newest);
    await fixture.restoreAgent();
    const path = join(fixture.agentDir, file);
    writeFileSync(path, readFileSync(path, "utf8").replace(/"format":\d+/, '"format":63'));
    const before = filesIn(fixture.agentDir);
    // Otherwise it would store the machine's end.
    await expect(fixture.startAgent({ endsInMs: 60_000 })).rejects.toThrow(`${path} has format 63, and this version`);
    expect(filesIn(fixture.agentDir)).toEqual(before);
  });
});
