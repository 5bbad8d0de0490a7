import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { COMPATIBILITY_DATE } from "../../src/cli/dev/server.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { ROOT } from "../support/command.ts";

test("the local server runs the Worker under the compatibility date that it is deployed with", () => {
  expect(readFileSync(`${ROOT}wrangler.toml`, "utf8")).toContain(`compatibility_date = "${COMPATIBILITY_DATE}"`);
});

test("the local server limits a tenant's request rate as a deployment does", () => {
  const { limit, period } = LIMITS.requestRate;
  expect(readFileSync(`${ROOT}wrangler.toml`, "utf8")).toContain(`simple = { limit = ${limit}, period = ${period} }`);
});
