import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { COMPATIBILITY_DATE } from "../../src/cli/dev/server.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { TestCluster } from "../support/cluster.ts";
import { ROOT } from "../support/command.ts";

test("the local server runs the Worker under the compatibility date that it is deployed with", () => {
  expect(readFileSync(`${ROOT}wrangler.toml`, "utf8")).toContain(`compatibility_date = "${COMPATIBILITY_DATE}"`);
});

test("the local server limits a tenant's request rate as a deployment does", () => {
  const { limit, period } = LIMITS.requestRate;
  expect(readFileSync(`${ROOT}wrangler.toml`, "utf8")).toContain(`simple = { limit = ${limit}, period = ${period} }`);
});

test("the local server serves the pages under their security policy, and leaves other paths to the API", async () => {
  const cluster = await TestCluster.start({ agent: false });
  onTestFinished(() => cluster.stop());
  for (const page of ["/", "/docs"]) {
    const { headers } = await fetch(cluster.url + page);
    expect(headers.get("Content-Type")).toContain("text/html");
    expect(headers.get("Content-Security-Policy")).toContain("default-src 'self'");
  }
  for (const path of ["/nothing", "/_headers", "/v1/nothing"])
    expect(await (await fetch(cluster.url + path)).json()).toMatchObject({ code: "not-found" });
  expect(await (await fetch(`${cluster.url}/healthz`)).json()).toEqual({ ok: true });
});
