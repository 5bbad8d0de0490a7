import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import * as z from "zod";
import { Config } from "../../src/protocol/schemas/config.ts";
import { parseDuration } from "../../src/protocol/units.ts";
import { ROOT } from "../support/command.ts";

const MANUAL = readFileSync(`${ROOT}docs/configuration.md`, "utf8");

test("the manual names every field of the configuration", () => {
  const fields = new Set<string>();
  JSON.stringify(z.toJSONSchema(Config, { io: "input", unrepresentable: "any" }), (key, value) => {
    if (key === "properties") for (const name of Object.keys(value)) fields.add(name);
    return value;
  });
  expect([...fields]).toEqual(expect.arrayContaining(["maxLease", "evictAt", "retention"]));
  expect([...fields].filter((name) => !new RegExp(`[\`.]${name}[\`.]`).test(MANUAL))).toEqual([]);
});

test("the policy's durations have the defaults that the manual gives", () => {
  const table = MANUAL.slice(MANUAL.indexOf("## Policy"), MANUAL.indexOf("`foreverPerNode`"));
  const rows = [...table.matchAll(/^\| `(\w+)` \| `(\w+)` \|/gm)];
  const { eviction, oversubscription, foreverPerNode, ...durations } = Config.parse({}).policy;
  expect(Object.fromEntries(rows.map(([, name, text]) => [name, parseDuration(text).value]))).toEqual(durations);
});

test("the manual's example is valid", () => {
  const [, example] = /```yaml\n([^`]*)```/.exec(MANUAL);
  expect(Config.parse(parse(example)).tenants.analytics.min.memoryMiB).toBe(128 * 1024);
});
