/** `npm run screenshot`: the manual's pictures of the dashboard, from a local cluster with simulated machines. */
import { setTimeout as sleep } from "node:timers/promises";
import { dashboardLink } from "../../src/cli/connect.ts";
import type { AskRequest, Heddle } from "../../src/client/index.ts";
import { launchBrowser } from "../../test/support/browser.ts";
import { withFleet } from "../bench/fleet.ts";
import { type Rig, withRig } from "../bench/rig.ts";

const MACHINES = Array(24).fill({ cpuMillis: 32_000, memoryMiB: 49_152, gpus: 0 });
const SCENE_MS = 12_000;

/** Simulated machines read this as they start each container. */
const fleet = { capacities: MACHINES, runMs: (): number => Infinity, measures: true };

function ask(name: string, count: number, cpus: number, rest: Partial<AskRequest> = {}): AskRequest {
  const resources = { cpuMillis: 1000 * cpus, memoryMiB: 1536 * cpus };
  return { name, count, resources, launch: { command: ["python3", `${name}.py`] }, ...rest };
}

/** Resolves with the id of an application that has been through each kind of change. */
async function play(heddle: Heddle): Promise<string> {
  await heddle.putConfig({
    tenants: { search: { weight: 2, min: { cpu: 300 } }, analytics: { min: { cpu: 200 } }, research: {} },
    policy: { oversubscription: { warmup: "2s" } },
  });
  const [first, second] = [{ preferNodes: ["node-3"] }, { preferNodes: ["node-7"] }];
  const asks = [
    ask("merge", 3, 2, { placement: second }),
    ask("scan", 3, 2, { placement: first, execution: "opportunistic" }),
  ];
  const { id } = await heddle.submitApp({ name: "nightly index", tenant: "search", asks });
  const steps = [
    () =>
      heddle.submitApp({
        name: "frontends",
        tenant: "search",
        asks: [ask("serve", 140, 2, { placement: { avoidNodes: ["node-3", "node-7"] } })],
      }),
    () => heddle.resize("c-1", { cpuMillis: 6000, memoryMiB: 9216 }),
    () => heddle.promote("c-4"),
    () => heddle.submitApp({ name: "warehouse", tenant: "analytics", asks: [ask("query", 200, 2)] }),
    () => heddle.demote("c-2"),
    () => heddle.drainNode("node-3", { deadlineMs: 1000 }),
    async () => {
      await heddle.undrainNode("node-3");
      fleet.runMs = () => 10_000 + 30_000 * Math.random();
      await heddle.submitApp({
        name: "sweep",
        tenant: "research",
        asks: [ask("trial", 5000, 1, { execution: "opportunistic" })],
      });
    },
  ];
  for (const step of steps) await Promise.all([step(), sleep(SCENE_MS)]);
  await sleep(4 * SCENE_MS);
  return id;
}

async function photograph(rig: Rig): Promise<void> {
  const app = await play(rig.heddle);
  const browser = await launchBrowser();
  const page = await browser.newPage({ viewport: { width: 1360, height: 800 } });
  await page.goto(dashboardLink(rig));
  await page.locator("canvas").first().waitFor();
  await page.screenshot({ path: "docs/dashboard-overview.png" });
  await page.setViewportSize({ width: 1360, height: 860 });
  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto(`${rig.url}/#/apps/${app}`);
  await page.locator(".lane .evicted").first().waitFor();
  await page.screenshot({ path: "docs/dashboard-application.png" });
  await browser.close();
}

await withRig((rig) => withFleet(rig, fleet, () => photograph(rig)));
