import { expect, test } from "vitest";
import { ROUTES } from "../../src/protocol/routes.ts";
import { stage } from "../dashboard/tab.ts";

const staged = stage();

test("/docs lists every route and tries a call, with no error and no request to another host", async () => {
  const { page, url } = await staged.open("", { token: null });
  await page.goto(`${url}/docs`);
  const links = page.locator(".nav-bar-path");
  const summaries = Object.values(ROUTES).map(({ summary }) => summary);
  await links.first().waitFor();
  const labels = await links.locator(".nav-bar-path-label").allInnerTexts();
  expect(labels.map((label) => label.trim()).sort()).toEqual(summaries.toSorted());

  await page.locator("#link-auth").click();
  await page.getByPlaceholder("api-token").fill(staged.cluster.token);
  await page.getByRole("button", { name: "SET", exact: true }).click();
  await links.filter({ hasText: ROUTES.whoami.summary }).click();
  const [reply] = await Promise.all([
    page.waitForResponse(`${url}/v1/clusters/default/whoami`),
    page.getByRole("button", { name: "TRY", exact: true }).click(),
  ]);
  expect(await reply.json()).toEqual({ role: "admin", name: "root" });
});
