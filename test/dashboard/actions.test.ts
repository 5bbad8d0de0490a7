import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { FOREVER, running, stage } from "./tab.ts";

const staged = stage((cluster) => cluster.addAgent("a", ["--cpu", "4", "--memory", "4G"]));

async function start(ask, count = 1) {
  const { heddle } = staged.cluster;
  const resources = { cpuMillis: 1000, memoryMiB: 256 };
  const { id } = await heddle.submitApp({
    name: "work",
    asks: [{ name: "main", count, resources, launch: FOREVER, ...ask }],
  });
  onTestFinished(() => heddle.cancelApp(id).then(() => heddle.wait(id)));
  return [id, ...(await running(staged.cluster, id, count))];
}

test("a container is resized, demoted, promoted and evicted, and the timeline marks each", async () => {
  const { heddle } = staged.cluster;
  const [app, id] = await start({ requeue: false });
  const tab = await staged.open(`apps/${app}`);
  await tab.link(id).click();

  await tab.button("Resize").click();
  await tab.field("Memory").fill("512");
  await tab.confirm("Resize");
  await tab.shows("Memory needs a unit: write 512Mi or 512Gi.");
  expect(await tab.accessibilityFindings()).toEqual([]);
  await tab.field("Memory").fill(" 1 gb ");
  await tab.confirm("Resize");
  await tab.shows(/Size\s+1 CPU, 1Gi/);
  for (const [change, execution] of [
    ["Demote", "opportunistic"],
    ["Promote", "guaranteed"],
  ]) {
    await tab.button(change).click();
    await tab.confirm(change);
    await tab.page.getByRole("dialog").waitFor({ state: "detached" });
    expect(await heddle.getContainer(id)).toMatchObject({ execution, resources: { cpuMillis: 1000, memoryMiB: 1024 } });
  }

  await tab.link(app).click();
  await heddle.drainNode("a", { deadlineMs: 0 });
  onTestFinished(() => heddle.undrainNode("a"));
  const marks = () =>
    tab.page.locator(".lane b").evaluateAll((all) => all.map(({ title }) => /(\w+): c-/.exec(title)[1]));
  await expect.poll(marks).toEqual(["resized", "demoted", "promoted", "evicted"]);
  const kinds = await tab.page.locator(".lane i").evaluateAll((all) => all.map(({ className }) => className).join(" "));
  expect(kinds).toBe("idle guaranteed guaranteed opportunistic guaranteed");
  await expect.poll(() => tab.rows("Events")).toContainEqual(expect.stringContaining("app.finished"));
  expect(await tab.accessibilityFindings()).toEqual([]);
});

test("growth that can never fit is denied in the dialog, and growth that waits can be left and cancelled", async () => {
  const [, id] = await start({}, 2);
  const tab = await staged.open(`containers/${id}`);
  await tab.button("Resize").click();
  await tab.field("CPU").fill("5");
  await tab.confirm("Resize");
  await expect.poll(() => tab.page.getByRole("alert").innerText()).toMatch(/node/i);
  await tab.field("CPU").fill("4");
  await tab.confirm("Resize");
  await tab.shows("The update is pending");
  await tab.confirm("Close");
  await tab.shows("waiting to become guaranteed, with 4 CPU");

  await tab.button("Cancel update").click();
  await tab.confirm("Cancel update");
  await tab.button("Cancel update").first().waitFor({ state: "detached" });
  expect(await staged.cluster.heddle.getContainer(id)).not.toHaveProperty("pendingUpdate");
});

test("a node is resized only after the plan for what was typed last has been shown", async () => {
  const { heddle } = staged.cluster;
  await start({ requeue: false }, 3);
  onTestFinished(() => heddle.resizeNode("a", { resources: { cpuMillis: 4000 } }));
  const tab = await staged.open("nodes/a");
  await tab.button("Resize").click();
  await tab.field("CPU").fill("1");
  await tab.field("Deadline").fill("1s");
  await tab.confirm("Show the plan");
  await expect.poll(() => tab.rows("Plan")).toHaveLength(2);
  expect(await tab.accessibilityFindings()).toEqual([]);

  await tab.field("CPU").fill("2");
  await tab.confirm("Show the plan");
  await expect.poll(() => tab.rows("Plan")).toEqual([expect.stringContaining("| stop | 1 CPU, 256Mi")]);
  const [victim] = (await tab.rows("Plan"))[0].split(" ");
  expect(await heddle.getNode("a")).toMatchObject({ capacity: { cpuMillis: 4000 }, containers: 3 });

  await tab.confirm("Resize");
  await tab.shows(/Capacity\s+2 CPU, 4Gi/);
  await expect.poll(() => tab.rows("Containers")).toHaveLength(2);
  expect((await heddle.getContainer(victim)).outcome.reason).toBe("node-shrunk");
});

test("with the keyboard alone, a node is found, drained and undrained", async () => {
  await start({});
  const tab = await staged.open();
  const { keyboard } = tab.page;
  const focused = () => tab.page.evaluate(() => document.activeElement.textContent);
  const press = async (text) => {
    for (let stops = 0; (await focused()) !== text; stops++) {
      expect(stops, `stops before ${text}`).toBeLessThan(15);
      await keyboard.press("Tab");
    }
    await keyboard.press("Enter");
  };
  await press("Nodes");
  await tab.shows("1 node");
  await press("a");
  await tab.button("Drain").waitFor();
  await press("Drain");
  await tab.shows("Show the plan");
  await keyboard.press("Escape");
  await tab.page.getByRole("dialog").waitFor({ state: "detached" });
  expect(await focused()).toBe("Drain");

  await press("Drain");
  await tab.shows("Show the plan");
  await keyboard.press("Enter");
  await tab.shows("Without a deadline it evicts none");
  await keyboard.press("Enter");
  await press("Close");
  expect(tab.calls.filter((call) => call.startsWith("PUT"))).toHaveLength(1);

  await press("Drain");
  await tab.shows("Show the plan");
  await keyboard.press("Enter");
  await tab.shows("Without a deadline it evicts none");
  await press("Drain");
  await tab.shows(/a\s+draining\s+Resize\s+Drain\s+Undrain/);
  await press("Undrain");
  await tab.shows("It takes work again");
  await press("Undrain");
  await tab.shows(/a\s+ready/);
});

test("an application is cancelled only once that is confirmed", async () => {
  const [app] = await start({}, 2);
  const tab = await staged.open(`apps/${app}`);
  await tab.button("Cancel").click();
  await tab.shows("This stops its 2 live containers");
  await tab.confirm("Close");
  expect((await staged.cluster.heddle.getApp(app)).state).toBe("running");
  await tab.button("Cancel").click();
  await tab.confirm("Cancel the application");
  await expect.poll(() => tab.rows("Containers")).toEqual(Array(2).fill(expect.stringContaining("| cancelled |")));
  await tab.field("Containers shown").selectOption("Failed");
  await tab.shows("No container matches");
});

test("output comes as it is written, as a terminal would show it, and once only after the tab was hidden", async () => {
  const { workDir } = staged.cluster;
  const script = String.raw`printf '\033[31mred\033[0m é\r\n1%%\r99%%\n'; echo oops >&2
    for gate in one two; do until [ -e $gate ]; do sleep 0.05; done; echo $gate; done; exec sleep 600`;
  const [app] = await start({ launch: { command: ["sh", "-c", script], cwd: workDir } });
  const tab = await staged.open(`apps/${app}`);
  const output = () => tab.page.locator(".stream:has-text('stdout') pre").textContent();
  await expect.poll(output).toBe("red é\n99%\n");
  writeFileSync(join(workDir, "one"), "");
  await expect.poll(output).toBe("red é\n99%\none\n");

  const hangUp = tab.page.waitForEvent("requestfailed", (request) => request.url().includes("/logs"));
  await tab.setHidden(true);
  await hangUp;
  writeFileSync(join(workDir, "two"), "");
  await tab.setHidden(false);
  await expect.poll(output).toBe("red é\n99%\none\ntwo\n");
  await tab.shows(/stderr\s+oops/);
});

test("of a long output the end is shown, and it stands still for a reader who scrolls back", async () => {
  const { workDir } = staged.cluster;
  const script = "seq 300000; until [ -e more ]; do sleep 0.05; done; seq 5000; echo told >&2; exec sleep 600";
  const [, id] = await start({ launch: { command: ["sh", "-c", script], cwd: workDir } });
  const tab = await staged.open(`containers/${id}`);
  const pre = tab.page.locator("pre").first();
  const end = async () => (await pre.textContent()).slice(-12);
  await expect.poll(end).toBe("9999\n300000\n");
  await tab.shows("This is only the end");
  expect((await pre.textContent()).length).toBeLessThanOrEqual(100_000);
  expect(await pre.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight)).toBeLessThan(2);

  await pre.evaluate((box) => box.scrollTo(0, 1000));
  await tab.button("Jump to the end").waitFor();
  writeFileSync(join(workDir, "more"), "");
  await tab.shows("told");
  expect(await end()).toBe("9999\n300000\n");
  await tab.button("Jump to the end").click();
  await expect.poll(end).toBe("8\n4999\n5000\n");
});

test("a lease is renewed, and still ends as it was asked to", async () => {
  const [, id] = await start({ lease: { durationMs: 600_000, onExpiry: "demote" } });
  const tab = await staged.open(`containers/${id}`);
  for (const [lease, shown] of [
    ["3 days", "ends in 2d23h"],
    ["3s", /running.*Type\s+opportunistic/s],
  ]) {
    await tab.button("Renew").click();
    await tab.field("Lease").fill(lease);
    await tab.confirm("Renew");
    await tab.shows(shown);
  }
});

test("a managed master's output is on its application's page, and its container offers no change", async () => {
  const { heddle } = staged.cluster;
  const { id } = await heddle.submitApp({
    name: "managed",
    master: { launch: { command: ["sh", "-c", "echo leading; exec sleep 600"] } },
  });
  onTestFinished(() => heddle.cancelApp(id).then(() => heddle.wait(id)));
  const [master] = await running(staged.cluster, id, 1);
  const tab = await staged.open(`apps/${id}`);
  await tab.shows(/stdout\s+leading/);
  await tab.link(master).first().click();
  await tab.shows(/Ask\s+@master/);
  expect(await tab.page.locator("main").getByRole("button").count()).toBe(0);
});

test("an array's containers are paged, searched and narrowed to the failed, and Back keeps the place", async () => {
  const { heddle } = staged.cluster;
  const launch = { command: ["sh", "-c", '[ "$HEDDLE_INDEX" != 7 ]'] };
  const asks = [{ name: "part2", count: 60, resources: { cpuMillis: 500, memoryMiB: 64 }, launch }];
  const { id } = await heddle.wait((await heddle.submitApp({ name: "array", asks })).id);
  const tab = await staged.open(`apps/${id}`);
  const indexes = async () => (await tab.rows("Containers")).map((row) => Number(/\[(\d+)\]/.exec(row)[1]));
  const card = tab.page.getByRole("region", { name: "Containers" });
  await expect.poll(indexes).toHaveLength(50);
  await card.getByRole("button", { name: "Next" }).click();
  await expect.poll(indexes).toEqual([9, 8, 7, 6, 5, 4, 3, 2, 1, 0]);
  await card.getByRole("link").first().click();
  await tab.shows(/Ask\s+part2\[9\].*It wrote nothing/s);
  await tab.page.goBack();
  await expect.poll(indexes).toHaveLength(10);

  for (const [typed, found] of [
    ["33", [33]],
    ["part2[12]", [12]],
    ["elsewhere", []],
  ]) {
    await tab.field("Index, ask or node").fill(typed);
    await expect.poll(indexes).toEqual(found);
  }
  await tab.field("Index, ask or node").fill("part2");
  await tab.field("Containers shown").selectOption("Failed");
  await expect
    .poll(() => tab.rows("Containers"))
    .toEqual([expect.stringContaining("part2[7] | a | exited with code 1")]);
});

test("when a machine is away its page says what to do, and the end of a failed container's output still shows", async () => {
  const { cluster } = staged;
  const agent = await cluster.addAgent("b", ["--cpu", "1", "--memory", "1G"]);
  const ask = {
    name: "main",
    placement: { nodes: ["b"] },
    launch: { command: ["sh", "-c", "seq 10000; echo FATAL; exit 1"] },
  };
  const { id } = await cluster.heddle.wait((await cluster.heddle.submitApp({ name: "doomed", asks: [ask] })).id);
  await agent.kill();
  const tab = await staged.open("nodes/b", { expectedErrors: /status of 404/ });
  await tab.shows("Check the machine and its agent");
  await tab.go(`apps/${id}`);
  await tab.shows(/This is only the end.*10000\nFATAL/s);

  await tab.go("nodes/b");
  await tab.shows("Check the machine and its agent");
  await cluster.heddle.removeNode("b");
  await tab.shows(/There is no node "b"\.\s+Try again\s*$/);
});
