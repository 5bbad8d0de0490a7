/** Trouble on one machine, through the whole stack. */
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { IS_LINUX, IS_ROOT, limitFileSize, sh, untilExists } from "../agent/scratch.ts";
import { TestCluster } from "../support/cluster.ts";

const SLOTS = ["--cpu", "4", "--memory", "4Gi"];

async function start() {
  const cluster = await TestCluster.start({ agent: false });
  onTestFinished(() => cluster.stop());
  const { heddle } = cluster;
  const submit = async (command, ask = {}, tenant?) =>
    (await heddle.submitApp({ name: "work", tenant, asks: [{ name: "main", launch: { command }, ...ask }] })).id;
  const started = async (app) => {
    for await (const { type, container } of heddle.events(app)) if (type === "container.started") return container.id;
  };
  return { cluster, heddle, submit, started };
}

test.runIf(IS_LINUX)("a node with a full disk fails nobody's work, and takes work again once it has room", async () => {
  const { cluster, heddle, submit, started } = await start();
  const agent = await cluster.addAgent("full", SLOTS);
  const go = join(cluster.workDir, "go");
  const old = await submit(sh(`${untilExists(go)}; exit 7`));
  const container = await started(old);
  await cluster.addAgent("sound", SLOTS);

  const free = limitFileSize(agent.dataDir);
  expect(await heddle.wait(await submit(["true"], { count: 40 }))).toMatchObject({ state: "succeeded" });
  expect((await heddle.getNode("full")).fault).toBe("the machine cannot write to its disk (EFBIG)");
  const turnedAway = (await heddle.listContainers({ node: "full", state: "finished" })).items;
  expect(new Set(turnedAway.map(({ outcome }) => outcome.reason))).toEqual(new Set(["pressure"]));

  await agent.kill();
  writeFileSync(go, "");
  await agent.start();
  await heddle.wait(old);
  expect((await heddle.getContainer(container)).outcome.exitCode).toBe(7);

  const waiting = await submit(["true"], { placement: { nodes: ["full"] } });
  free();
  expect(await heddle.wait(waiting)).toMatchObject({ state: "succeeded" });
});

test("readers of a flood that stop reading hold up neither the flood nor other work and its logs", async () => {
  const { cluster, heddle, submit, started } = await start();
  await cluster.addAgent("a", SLOTS);
  const go = join(cluster.workDir, "go");
  const flood = await submit(sh(`echo; ${untilExists(go)}; head -c 100000000 /dev/zero; exit 7`));
  const container = await started(flood);
  for (let readers = 0; readers < 5; readers++) {
    const url = `${cluster.url}/v1/clusters/default/containers/${container}/logs?follow=true`;
    const request = get(url, { headers: { Authorization: `Bearer ${cluster.token}` } });
    onTestFinished(() => void request.destroy());
    const [response] = await once(request, "response");
    expect(response.on("error", () => undefined).statusCode).toBe(200);
  }
  writeFileSync(go, "");

  const other = await started(await submit(["echo", "heard"]));
  expect(await heddle.logText(other, { follow: true })).toBe("heard\n");
  await heddle.wait(flood);
  expect((await heddle.getContainer(container)).outcome.exitCode).toBe(7);
  expect((await heddle.getNode("a")).state).toBe("ready");
});

test.runIf(IS_ROOT && IS_LINUX)("work can read neither of the agent's tokens, nor signal the agent", async () => {
  const { cluster, heddle, submit, started } = await start();
  const agent = await cluster.addAgent("a", SLOTS);
  const { pid } = agent.command.child;
  const tries = [
    `cat ${agent.dataDir}/enrolment.json`,
    `mv ${agent.dataDir}/keeper ${agent.dataDir}/moved`,
    `cat /proc/${pid}/environ`,
    `kill -0 ${pid}`,
  ];
  const app = await submit(sh(`${tries.join("; ")}; env; cat /proc/${pid}/cmdline`));
  const container = await started(app);
  await heddle.wait(app);
  const errors = (await heddle.logText(container, { stream: "stderr" })).trim().split(/\n+/);
  expect(errors).toEqual(tries.map(() => expect.stringMatching(/Permission denied|not permitted/)));
  expect(await heddle.logText(container)).not.toContain(cluster.token);
});
