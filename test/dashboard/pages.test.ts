import { describe, expect, test } from "vitest";
import { ROUTES } from "../../src/protocol/routes.ts";
import { FOREVER, running, stage } from "./tab.ts";

const MARKUP = `<img src=x onerror="document.title='broken'"><b>bold</b> &amp;`;
const SMALL = { cpuMillis: 1000, memoryMiB: 128 };
let app = { id: "" };
let containers = [];

const staged = stage(async (cluster) => {
  const { heddle } = cluster;
  await heddle.putConfig({
    tenants: {
      default: { min: { cpu: 2 }, queues: { default: {}, etl: { queues: { daily: { max: { cpu: 100 } } } } } },
    },
    policy: { oversubscription: { warmup: "0s" }, unreachableAfter: "15s" },
  });
  await cluster.addAgent("alder", ["--cpu", "64", "--memory", "4G", "--label", `note=${MARKUP}`]);
  await cluster.addAgent("birch", ["--cpu", "1", "--memory", "1G", "--label", "zone=b"]);
  const placement = { nodes: ["alder"] };
  const launch = { command: ["sh", "-c", 'echo "$0"; exec sleep 600', MARKUP] };
  app = await heddle.submitApp({
    name: MARKUP,
    queue: "etl/daily",
    asks: [
      { name: "owner", resources: { ...SMALL, cpuMillis: 64_000 }, placement, launch },
      { name: "borrower", resources: { ...SMALL, cpuMillis: 16_000 }, placement, execution: "opportunistic", launch },
      { name: "gpu", resources: { ...SMALL, gpus: 1 }, launch: FOREVER },
    ],
  });
  containers = await running(cluster, app.id, 2);
});

describe.each([
  ["light and wide", { colorScheme: "light", viewport: { width: 1280, height: 800 } }],
  ["dark and narrow", { colorScheme: "dark", viewport: { width: 320, height: 640 } }],
])("%s", (_, options) => {
  test("no page has an accessibility finding, spills sideways, or makes markup of a name, label, command or log", async () => {
    const tab = await staged.open("", options);
    for (const [path, text] of [
      ["", "Capacity"],
      ["nodes", MARKUP],
      ["nodes/alder", MARKUP],
      ["queues", "daily"],
      ["apps", MARKUP],
      [`apps/${app.id}`, MARKUP],
      [`containers/${containers[0]}`, MARKUP],
      [`apps?tenant=default&queue=etl&search=${encodeURIComponent(MARKUP)}`, MARKUP],
      ["nowhere", "No such page"],
    ]) {
      await tab.go(path);
      await tab.page
        .locator(`main :text(${JSON.stringify(text)})`)
        .first()
        .waitFor();
      await expect.poll(() => tab.page.locator(".loading").count()).toBe(0);
      const found = {
        path,
        findings: await tab.accessibilityFindings(),
        spill: await tab.page.evaluate(() => document.documentElement.scrollWidth - innerWidth),
        markup: await tab.page.locator("main img, main b:text('bold')").count(),
      };
      expect(found).toEqual({ path, findings: [], spill: 0, markup: 0 });
    }
  });
});

test("the overview shows what lending gains, beside real use", async () => {
  const tab = await staged.open();
  await tab.shows(/123% allocated · <?\d+% in use · lending gains 15/);
  const chart = tab.page.getByRole("img", { name: "CPU over time" });
  expect(await chart.getAttribute("aria-label")).toMatch(
    /Guaranteed 64, Opportunistic 16, In use [\d.]+, Capacity 65$/,
  );
  const paintedPixels = () =>
    chart.locator("canvas").evaluate((canvas) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      return data.filter((blue, i) => i % 4 === 2 && blue > data[i - 2] + 100).length;
    });
  await expect.poll(paintedPixels).toBeGreaterThan(1000);
});

test("the overview draws as much of the history as is chosen", async () => {
  const tab = await staged.open("nowhere");
  const [idle, full] = [0, 8000].map((cpuMillis) => ({ cpuMillis, memoryMiB: 0 }));
  const point = (hoursAgo, guaranteed) => ({
    at: Date.now() - hoursAgo * 3_600_000,
    capacity: full,
    guaranteed,
    opportunistic: idle,
  });
  await tab.page.route("**/history", (route) =>
    route.fulfill({ json: { items: [point(5, full), point(2, idle), point(0, idle)] } }),
  );
  await tab.go("");
  const guaranteedAtStart = async () => {
    await tab.page
      .locator(".u-over")
      .first()
      .hover({ position: { x: 3, y: 20 } });
    return /Guaranteed\s*(\d+)/.exec(await tab.page.locator(".u-legend").first().innerText())[1];
  };
  await expect.poll(guaranteedAtStart).toBe("0");
  await tab.field("Time shown").selectOption("Last day");
  await expect.poll(guaranteedAtStart).toBe("8");
});

test("the map and the list of nodes follow the filters, and a tile leads to its node's thresholds and containers", async () => {
  const tab = await staged.open("nodes");
  const tiles = tab.page.locator(".fleet a");
  await expect.poll(() => tiles.allInnerTexts()).toEqual(["alder", "birch"]);
  expect(await tiles.first().getAttribute("style")).toContain("--guaranteed-to: 80%; --allocated-to: 100%");
  await tab.field("Resource on the map").selectOption("Memory");
  await expect.poll(() => tiles.first().getAttribute("title")).toContain("Memory: 256Mi of 4Gi allocated");

  await tab.field("Search names and labels").fill(" ZONE=b ");
  await expect.poll(() => tab.rows("Nodes")).toEqual([expect.stringMatching(/^birch \| ready \| 0 of 1 /)]);
  await tab.field("State").selectOption("Lost");
  await tab.shows("No node matches");

  await tab.link("Nodes").click();
  await expect.poll(() => tab.field("Search names and labels").inputValue()).toBe("");
  await tiles.first().click();
  await tab.shows("below 80%, up to 2×; evicts at 95%");
  await expect
    .poll(() => tab.rows("Containers"))
    .toEqual([
      expect.stringContaining("owner[0] | running | guaranteed | 64 CPU"),
      expect.stringContaining("borrower[0] | running | opportunistic | 16 CPU"),
    ]);
  const chart = tab.page.getByRole("img", { name: "Memory over time" });
  expect(await chart.getAttribute("aria-label")).toContain("Capacity 4Gi, Lends below 3.2Gi, Evicts at 3.8Gi");
});

test("the tree of queues has each one's bounds, share, use and demand, and leads to its applications", async () => {
  const tab = await staged.open("queues?search=DAILY");
  const standing = "64 CPU, 128Mi | 16 CPU, 128Mi | 1 CPU, 128Mi, 1 GPU | 2 | 1";
  await expect
    .poll(() => tab.rows("Queues"))
    .toEqual([
      `default | 98%, fair 100% | 1 | 2 CPU |  | ${standing}`,
      `default/etl | 98%, fair 100% | 1 |  |  | ${standing}`,
      `default/etl/daily | 98%, fair 100% | 1 |  | 100 CPU | ${standing}`,
    ]);
  await tab.page.getByTitle("default/etl", { exact: true }).click();
  await tab.shows("In default/etl");
  expect(await tab.rows("Applications")).toEqual([expect.stringContaining(app.id)]);
});

test("applications appear as they are submitted, and are paged, searched and filtered", async () => {
  const { heddle } = staged.cluster;
  const tab = await staged.open("apps");
  await tab.shows(app.id);
  for (let i = 0; i < 55; i++) await heddle.cancelApp((await heddle.submitApp({ name: `Report ${i}%` })).id);
  const names = async () => (await tab.rows("Applications")).map((row) => row.split(" | ")[1]);
  await expect.poll(names).toEqual(Array.from({ length: 50 }, (_, i) => `Report ${54 - i}%`));
  await tab.button("Next").click();
  await expect.poll(names).toEqual([4, 3, 2, 1, 0].map((i) => `Report ${i}%`).concat(MARKUP));
  await tab.field("Search names and ids").fill("report 7%");
  await expect.poll(names).toEqual(["Report 7%"]);
  await tab.field("State").selectOption("Live");
  await tab.shows("No application matches");
  await tab.link("Clear filters").click();
  await expect.poll(names).toHaveLength(50);
});

test("an application says why its ask waits", async () => {
  const tab = await staged.open(`apps/${app.id}`);
  await tab.shows(/Ask gpu is waiting for 1 container.*too-small rules out 2 nodes/s);
});

test("the theme follows the system until it is chosen, and the choice lasts", async () => {
  const tab = await staged.open("", { colorScheme: "dark" });
  const background = () => tab.page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const dark = await background();
  await tab.button("Light theme").click();
  const light = await background();
  expect(light).not.toBe(dark);
  await tab.page.reload();
  await tab.button("Dark theme").click();
  expect(await background()).toBe(dark);
  await tab.page.emulateMedia({ colorScheme: "light" });
  await expect.poll(background).toBe(light);
});

test("only the page of one node or container reads from a node's object", async () => {
  const tab = await staged.open();
  for (const [path, text] of [
    ["nodes", "birch"],
    ["queues", "daily"],
    ["apps?state=live", app.id],
    [`apps/${app.id}`, "container.started"],
  ]) {
    await tab.go(path);
    await tab.shows(text);
  }
  expect(tab.calls).toContain("GET /nodes");
  expect(tab.calls.filter((call) => /\/(nodes|containers)\//.test(call))).toEqual([]);
});

test("a tab asks rarely when unattended, not at all when hidden, and often again when it is looked at", async () => {
  const tab = await staged.open("queues", { clock: true });
  await tab.shows("daily");
  await tab.page.clock.fastForward(130_000);
  await tab.callsIn(10);
  expect(await tab.callsIn(90)).toSatisfy((calls) => calls >= 1 && calls <= 4);

  await tab.setHidden(true);
  await tab.callsIn(5);
  expect(await tab.callsIn(120)).toBe(0);
  await tab.setHidden(false);
  await tab.callsIn(5);
  expect(await tab.callsIn(30)).toBeGreaterThanOrEqual(2);
});

test("a page that cannot change, or that does not exist, is not asked for again", async () => {
  const { heddle } = staged.cluster;
  const { id } = await heddle.cancelApp((await heddle.submitApp({ name: "over" })).id);
  for (const [path, text] of [
    [`apps/${id}`, /not been granted.*app\.finished/s],
    ["apps/app-9999", "There is no application"],
  ]) {
    const tab = await staged.open(path, { clock: true, expectedErrors: /status of 404/ });
    await tab.shows(text);
    expect(await tab.callsIn(30)).toBe(0);
  }
});

test.each(["light", "dark"])(
  "the API's reference has every route, and needs no other host (%s)",
  async (colorScheme) => {
    const tab = await staged.open("", { colorScheme });
    await tab.link("API").click();
    const routes = tab.page.locator(".nav-bar-path");
    await expect.poll(() => routes.count()).toBe(Object.keys(ROUTES).length);
    // Between them these show every colour.
    for (const { summary } of [ROUTES.allocate, ROUTES.putConfig, ROUTES.removeNode]) {
      await routes.filter({ hasText: summary }).click();
      await tab.page.getByRole("heading", { name: summary }).waitFor();
      expect((await tab.accessibilityFindings()).join("\n")).toBe("");
    }
  },
);
