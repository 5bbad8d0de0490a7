import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { COMPATIBILITY_DATE } from "../../src/cli/dev/server.ts";
import { ROOT } from "../support/command.ts";

test("the local server runs the Worker under the compatibility date that it is deployed with", () => {
  expect(readFileSync(`${ROOT}wrangler.toml`, "utf8")).toContain(`compatibility_date = "${COMPATIBILITY_DATE}"`);
});
