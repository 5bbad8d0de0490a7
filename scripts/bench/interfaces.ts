/** How long people wait for the dashboard, the command and a scrape, on a cluster and on one ten times as large. */
import type { Browser } from "playwright-core";
import type { Heddle } from "../../src/client/index.ts";
import { launchBrowser } from "../../test/support/browser.ts";
import { timeCommands, timeStarts } from "./commands.ts";
import { type Benchmark, type Figure, latencies, sample, timed } from "./figures.ts";
import { slotsOn, withFleet } from "./fleet.ts";
import { startJob } from "./masters.ts";
import { type Rig, withRig } from "./rig.ts";

const SIZES = [200, 2000];
const CONTAINERS_PER_NODE = 25;
const NODES_PER_TENANT = 40;
const QUEUES = ["batch", "services", "training", "adhoc"];
const SMALL_JOB = 50;
const COMMANDS = ["ls", "status app-1", "node ls", "node status node-0", "queue ls", "token ls"];

/** Each page by its address, with the last of its parts to be filled in. */
function pagesOf(nodes: number): Record<string, string[]> {
  return {
    "": ["canvas", "[aria-label=Queues] td"],
    nodes: [`.fleet a:nth-child(${nodes})`, "[aria-label=Nodes] td"],
    "nodes/node-0": ["canvas", "table[aria-label=Containers] td"],
    queues: ["[aria-label=Queues] td"],
    apps: ["[aria-label=Applications] td"],
    "apps?search=largest": ["[aria-label=Applications] td"],
    "apps/app-1": [".lane", "table[aria-label=Events] td"],
    "containers/c-1": [".facts"],
  };
}

/** Half of the containers are one job's, and the rest are in small jobs all over the tree of queues. */
async function fill(heddle: Heddle, nodes: number): Promise<void> {
  const tenants = Array.from({ length: nodes / NODES_PER_TENANT }, (_, i) => `team-${i}`);
  const queues = Object.fromEntries(QUEUES.map((queue) => [queue, { min: { cpu: 10 } }]));
  await heddle.putConfig({
    tenants: { default: {}, ...Object.fromEntries(tenants.map((tenant) => [tenant, { queues }])) },
  });
  const half = (nodes * CONTAINERS_PER_NODE) / 2;
  await startJob(heddle, { name: "the largest" }, half);
  for (let job = 0; job < half / SMALL_JOB; job++) {
    const queue = QUEUES[Math.floor(job / tenants.length) % QUEUES.length];
    await startJob(heddle, { name: `job ${job}`, tenant: tenants[job % tenants.length], queue }, SMALL_JOB);
  }
  if ((await heddle.getCluster()).containers !== 2 * half) throw new Error("the cluster is not as full as intended");
}

/** From the start of navigation, with an empty cache, to the frame after the page's last part. */
async function timePage(browser: Browser, { url, token }: Rig, path: string, parts: string[]): Promise<number> {
  const localStorage = [{ name: "heddle.token.default", value: token }];
  const page = await browser.newPage({ storageState: { cookies: [], origins: [{ origin: url, localStorage }] } });
  await page.addInitScript(`window.shown = new Promise((resolve) => requestAnimationFrame(function look() {
    if (!${JSON.stringify(parts)}.every((part) => document.querySelector(part))) requestAnimationFrame(look);
    else requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  }))`);
  await page.goto(`${url}/#/${path}`);
  const shown = await page.waitForFunction<number>("window.shown");
  return shown.jsonValue().finally(() => page.close());
}

async function timeAll(rig: Rig, nodes: number): Promise<Figure[]> {
  await fill(rig.heddle, nodes);
  const figures = [
    ...latencies(
      `${nodes} metrics`,
      `On ${nodes} nodes, GET /metrics`,
      await sample(1, 5, () => timed(() => rig.heddle.getMetrics())),
    ),
    ...(await timeCommands(rig, String(nodes), COMMANDS)),
  ];
  const browser = await launchBrowser();
  try {
    for (const [path, parts] of Object.entries(pagesOf(nodes))) {
      const times = await sample(0, 5, () => timePage(browser, rig, path, parts));
      figures.push({
        name: `${nodes} /${path}Ms`,
        what: `  the page /${path}, slowest of 5`,
        value: Math.max(...times),
        unit: "ms",
      });
    }
  } finally {
    await browser.close();
  }
  return figures;
}

export const interfaces: Benchmark = async () => {
  const figures = await timeStarts();
  for (const nodes of SIZES) {
    const fleet = { capacities: slotsOn(nodes), runMs: () => Infinity, measures: true };
    figures.push(...(await withRig((rig) => withFleet(rig, fleet, () => timeAll(rig, nodes)))));
  }
  return figures;
};
