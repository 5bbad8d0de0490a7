import { expect, test } from "vitest";
import { dashboardLink } from "../../src/cli/connect.ts";
import { ROLES } from "../../src/dashboard/roles.ts";
import { ROUTES } from "../../src/protocol/routes.ts";
import { FOREVER, running, stage } from "./tab.ts";

const staged = stage(({ heddle }) => heddle.putConfig({ tenants: { default: {}, lab: {} } }));
const menuOf = ({ page }) =>
  page.getByRole("navigation", { name: "Pages", exact: true }).getByRole("link").allInnerTexts();

test("the pages that a role is shown are those that the server allows it", () => {
  for (const [route, roles] of Object.entries(ROLES)) expect(roles).toEqual(ROUTES[route].roles);
});

test("an empty cluster says what to do on each page", async () => {
  const tab = await staged.open();
  await tab.shows(/No machine has joined.*heddle agent/);
  await tab.link("Nodes").click();
  await tab.shows(/Nodes\s+.*No machine has joined/s);
  await tab.link("Applications").click();
  await tab.shows(/Nothing has been submitted yet. Try heddle run/);
  expect(await tab.accessibilityFindings()).toEqual([]);
});

test("the form refuses a wrong token and a join token, and takes a pasted one to the page that was asked for", async () => {
  const { heddle, token } = staged.cluster;
  const tab = await staged.open("queues", { token: null, expectedErrors: /status of 401/ });
  const signIn = async (typed) => {
    await tab.field("Token").fill(typed);
    await tab.page.keyboard.press("Enter");
  };
  await signIn("wrong");
  await expect.poll(() => tab.page.getByRole("alert").innerText()).toMatch(/token/);
  expect(await tab.accessibilityFindings()).toEqual([]);
  await signIn((await heddle.createToken({ role: "join", tenants: "*" })).token);
  await tab.shows("A join token only enrols machines");
  await signIn(`  ${token} `);
  await tab.shows("Tenants and their queues");
});

test("a link's token leaves the address, lasts through a reload, and is forgotten in every tab by signing out", async () => {
  const tab = await staged.open();
  await tab.page.reload();
  await tab.shows("admin on default");
  const other = await tab.page.context().newPage();
  await other.goto(`${tab.url}/#token=${staged.cluster.token}`);
  await other.getByRole("button", { name: "Sign out" }).waitFor();
  expect(other.url()).toBe(`${tab.url}/#/`);

  await other.getByRole("button", { name: "Sign out" }).click();
  await tab.shows("Sign in to Heddle");
  expect(await tab.page.evaluate(() => JSON.stringify(localStorage))).toBe("{}");
});

test("a link to another cluster leaves the tabs of this one as they are", async () => {
  const { cluster } = staged;
  await cluster.client({ cluster: "two" }).putConfig({});
  const tab = await staged.open("queues");
  const other = await tab.page.context().newPage();
  await other.goto(dashboardLink({ ...cluster, cluster: "two" }));
  await other.getByText("admin on two").waitFor();
  await other.getByRole("link", { name: "Queues", exact: true }).click();
  expect(other.url()).toBe(`${tab.url}/?cluster=two#/queues`);
  await other.getByRole("button", { name: "Sign out" }).click();
  await tab.page.reload();
  await tab.shows(/admin on default.*lab/s);
});

test("a token that is revoked is signed out, and told why", async () => {
  const { id, token } = await staged.cluster.heddle.createToken({ role: "viewer" });
  const tab = await staged.open("", { token, expectedErrors: /status of 401/ });
  await staged.cluster.heddle.revokeToken(id);
  await tab.shows(/Sign in to Heddle.*has been revoked/s);
});

test("a viewer sees nodes without their containers or buttons, and a tenant its own work without nodes", async () => {
  const { cluster } = staged;
  await cluster.addAgent("a", ["--cpu", "4", "--memory", "4G", "--tenant", "lab"]);
  const ours = await cluster.heddle.submitApp({
    name: "ours",
    tenant: "lab",
    asks: [{ name: "main", launch: FOREVER }],
  });
  const theirs = await cluster.heddle.submitApp({ name: "theirs" });
  await running(cluster, ours.id, 1);

  const viewer = await staged.open(
    "nodes/a",
    await cluster.heddle.createToken({ role: "viewer" }).then(({ token }) => ({ token })),
  );
  await viewer.shows("1 of 4");
  expect(await menuOf(viewer)).toEqual(["Overview", "Nodes", "Queues", "API"]);
  expect(
    await viewer.page
      .locator("main")
      .getByRole("button")
      .or(viewer.page.getByRole("table", { name: "Containers" }))
      .count(),
  ).toBe(0);
  await viewer.go("apps");
  await viewer.shows("A viewer token does not show this page");

  const { token } = await cluster.heddle.createToken({ role: "tenant", tenant: "lab" });
  const tenant = await staged.open("", { token, expectedErrors: /status of 404/ });
  await expect.poll(() => tenant.rows("Queues")).toEqual([expect.stringMatching(/^lab /)]);
  await tenant.shows(/Live applications\s+1\s+of lab/);
  expect(await menuOf(tenant)).toEqual(["Overview", "Queues", "Applications", "API"]);
  await tenant.go("apps");
  await expect.poll(() => tenant.rows("Applications")).toEqual([expect.stringContaining("ours")]);
  await tenant.link("ours").click();
  await expect.poll(() => tenant.rows("Containers")).toEqual([expect.stringContaining("| a | running")]);
  expect(await tenant.link("a").count()).toBe(0);
  await tenant.go(`apps/${theirs.id}`);
  await tenant.shows(`There is no application "${theirs.id}"`);
});

test("through an outage a page keeps what it has, says so, and recovers by itself", async () => {
  const tab = await staged.open("queues", { expectedErrors: /net::ERR_/ });
  await tab.shows("Tenants and their queues");
  await staged.cluster.server.kill("SIGTERM");
  await tab.shows(/The server does not answer.*out of date.*Tenants and their queues/s);
  await staged.cluster.server.start();
  await tab.page.getByRole("alert").waitFor({ state: "detached" });
  await tab.shows("admin on default");
});
