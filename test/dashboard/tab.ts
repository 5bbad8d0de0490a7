/**
 * A browser tab on a live cluster. Its test fails if the page logs an error that was not expected, throws, or sends a
 * request to another origin.
 */
import axe from "axe-core";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { dashboardLink } from "../../src/cli/connect.ts";
import { launchBrowser } from "../support/browser.ts";
import { TestCluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

export const FOREVER = { command: ["sleep", "600"] };

/** A cluster without nodes and a browser, for all the tests of a file. */
export function stage(prepare = async (_cluster) => {}) {
  let browser: Browser;
  const staged = {
    cluster: undefined,
    /** Signed in by a link, unless `token` is null. */
    async open(path = "", { token = staged.cluster.token, ...options } = {}) {
      const tab = await newTab(browser, staged.cluster.url, options);
      if (token !== null) {
        await tab.page.goto(dashboardLink({ url: tab.url, token }));
        await tab.button("Sign out").waitFor();
      }
      await tab.go(path);
      return tab;
    },
  };
  beforeAll(async () => {
    [browser, staged.cluster] = await Promise.all([launchBrowser(), TestCluster.start({ agent: false })]);
    await prepare(staged.cluster);
  });
  afterAll(() => Promise.all([browser?.close(), staged.cluster?.stop()]));
  return staged;
}

async function newTab(browser, url, { expectedErrors = /^$/, clock = false, ...options }) {
  const context = await browser.newContext(options);
  if (clock) {
    await context.clock.install();
    // A page rests longer after a slow read, and a busy machine or a jump of the clock would make one look slow.
    await context.addInitScript("performance.now = () => 0");
  }
  const page = await context.newPage();
  const faults = [];
  /** The method and address of each call to the API, below the cluster. */
  const calls = [];
  const unanswered = new Set();
  page.on(
    "console",
    (line) => line.type() === "error" && !expectedErrors.test(line.text()) && faults.push(line.text()),
  );
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("request", (request) => {
    if (!request.url().startsWith(url) && !request.url().startsWith("data:"))
      faults.push(`a request to ${request.url()}`);
    const [, call] = request.url().split("/v1/clusters/default");
    if (call === undefined) return;
    calls.push(`${request.method()} ${call}`);
    unanswered.add(request);
  });
  for (const end of ["requestfinished", "requestfailed"]) page.on(end, (request) => unanswered.delete(request));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });

  return {
    url,
    page,
    calls,
    go: (path) => page.goto(`${url}/#/${path}`),
    button: (name) => page.getByRole("button", { name, exact: true }),
    link: (name) => page.getByRole("link", { name, exact: true }),
    field: (name) => page.getByLabel(name, { exact: true }).and(page.locator("input, select")),
    confirm: (name) => page.getByRole("dialog").getByRole("button", { name, exact: true }).click(),
    /** Waits until the page has this text. */
    shows: (text) => expect.poll(() => page.locator("body").innerText()).toMatch(text),
    /** The text of a table's rows, with ` | ` between the cells. */
    rows: (name) =>
      page
        .getByRole("table", { name, exact: true })
        .locator("tbody tr")
        .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" | "))),
    /** With `clock`: lets this much time pass, and counts the calls made. */
    async callsIn(seconds) {
      const before = calls.length;
      for (let passed = 0; passed < seconds; passed += 5) {
        await page.clock.fastForward(5000);
        // The round trips let the page send what the jump made due, and act on the replies.
        await page.evaluate(() => fetch("/healthz"));
        await until("all are answered", () => unanswered.size === 0);
        await page.evaluate(() => fetch("/healthz"));
      }
      return calls.length - before;
    },
    /** Headless tabs always count as visible, so this tells the page what a browser would. */
    setHidden: (hidden) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, hidden),
    /** Findings of any severity, by axe's default rules. */
    async accessibilityFindings() {
      await page.evaluate(axe.source);
      const { violations } = await page.evaluate(() => window.axe.run());
      return violations.flatMap(({ id, nodes }) =>
        nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
      );
    },
  };
}

/** The ids of an application's containers, once so many run. */
export async function running({ heddle }, app, count) {
  const read = async () => (await heddle.listContainers({ app, state: "running" })).items.map(({ id }) => id);
  await until(`${count} run`, async () => (await read()).length === count);
  return read();
}
