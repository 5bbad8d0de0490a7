import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { UserDocument } from "../../src/cli/document.ts";
import { readSubmission } from "../../src/cli/run/submission-file.ts";
import { Config } from "../../src/protocol/schemas/config.ts";

const dir = mkdtempSync(join(tmpdir(), "heddle-files-"));
afterAll(() => rmSync(dir, { recursive: true }));

function read(contents: string | Buffer): Promise<UserDocument> {
  writeFileSync(join(dir, "f.yaml"), contents);
  return UserDocument.read(join(dir, "f.yaml"));
}

const JOB = `name: job
asks:
  - name: main
    resources:
      cpu: 0.3
      memory: 4 GiB
    launch:
      command: [sleep, 1.10, 007]
      env: { DEBUG: True }
      stopGrace: 1m30s
`;

const MAIN = {
  name: "main",
  resources: { cpuMillis: 300, memoryMiB: 4096 },
  launch: { command: ["sleep", "1.10", "007"], env: { DEBUG: "True" }, stopGraceMs: 90_000 },
};

test.each([
  ["YAML in human units", JOB],
  ["a BOM and CRLF", `\ufeff${JOB.replaceAll("\n", "\r\n")}`],
  ["CR alone", JOB.replaceAll("\n", "\r")],
  ["JSON indented with tabs", JSON.stringify({ name: "job", asks: [MAIN] }, null, "\t")],
])("%s gives the same submission", async (_, text) => {
  expect(readSubmission(await read(text))).toEqual({ name: "job", asks: [MAIN] });
});

test("anchors and merges are read like what they stand for", async () => {
  const text = `${JOB.replace("  - name: main", "  - &main\n    name: main")}  - { <<: *main, name: other }\n`;
  expect(readSubmission(await read(text)).asks).toEqual([MAIN, { ...MAIN, name: "other" }]);
});

test("a value is read as the type that its field has, whatever YAML takes it for", async () => {
  const text = `name: 2024.10
queue: 007
priority: "-5"
onFailure: Stop
asks:
  - name: 1
    count: "3"
    requeue: no
    resources: { extra: { name: 2, labels: 1 } }
    placement: &place
      labels: { rack: &rack 1, ssd: true, cuda: 1.10, hex: 0x1F, big: 1e3, row: *rack }
      nodes: [01, 10.0]
      spread: { by: 3, max: 2 }
    launch: { command: [true], files: { n: 1.0 } }
  - name: 2
    resources:
    placement: { <<: *place, near: 1 }
    launch:
      command: [false]
      env:
`;
  const labels = { rack: "1", ssd: "true", cuda: "1.10", hex: "0x1F", big: "1e3", row: "1" };
  const placement = { labels, nodes: ["01", "10.0"], spread: { by: "3", max: 2 } };
  const first = { name: "1", count: 3, requeue: false, resources: { extra: { name: 2, labels: 1 } }, placement };
  expect(readSubmission(await read(text))).toEqual({
    name: "2024.10",
    queue: "007",
    priority: -5,
    onFailure: "stop",
    asks: [
      { ...first, launch: { command: ["true"], files: { n: "1.0" } } },
      { name: "2", placement: { ...placement, near: "1" }, launch: { command: ["false"], env: {} } },
    ],
  });
});

test.each([
  [JOB.replace("4 GiB", "0M"), "f.yaml:6: asks[0].resources.memory: no process can run in no memory"],
  [JOB.replace("cpu: 0.3", "cpu: 0"), "f.yaml:5: asks[0].resources.cpu: no process can run"],
  [JOB.replace("memory: 4 GiB", "memoryMiB: 0"), "f.yaml:6: asks[0].resources.memoryMiB: no process can run"],
  ["name: m\nmaster:\n  resources: { memory: 0Gi }\n", "f.yaml:3: master.resources.memory: no process can run"],
  [JOB.replace("name: main", "name: main\n    count: 1,000"), "f.yaml:4: asks[0].count:"],
  [JOB.replace("4 GiB", "4"), "f.yaml:6: asks[0].resources.memory: memory needs a unit"],
  [JOB.replace("memory: 4 GiB", "cpuMillis: 300"), "f.yaml:5: asks[0].resources.cpu: give cpu or cpuMillis, not both"],
  [JOB.replace("env:", "environment:"), "f.yaml:9: asks[0].launch.environment: unknown field"],
  [JOB.replace("[sleep, 1.10, 007]", "sleep 1"), "f.yaml:8: asks[0].launch.command: give the program"],
  [JOB.replace("name: main", "count: 1"), "f.yaml:3: asks[0].name: is required"],
  [`${JOB}name: again\n`, "f.yaml:11: Map keys must be unique"],
  [`${JOB}---\nname: second\n`, "f.yaml:11: a file holds one document"],
  [JOB.replace(": ", ":\u00a0"), 'f.yaml:1: expected "key: value", but found "name:<no-break space>job"'],
  ["# nothing\n", "f.yaml is empty"],
  [Buffer.from(`\ufeff${JOB}`, "utf16le"), "save it as UTF-8"],
])("a faulty submission is refused with its place: %#", async (text, message) => {
  await expect(read(text).then(readSubmission)).rejects.toThrow(message);
});

test("a faulty configuration is refused with its line", async () => {
  const document = await read("tenants:\n  a.b:\npolicy:\n  lostAfter: 5\n");
  expect(() => document.check(Config)).toThrow("f.yaml:4: policy.lostAfter: a duration needs a unit");
});

test("a field of a configuration that has no value takes its default", async () => {
  const empty = `tenants:
  a:
    order:
    weight:
    min: { cpu: , extra: }
policy:
  lostAfter:
  oversubscription:
    cpu:
      threshold:
`;
  expect((await read(empty)).check(Config)).toStrictEqual(Config.parse({ tenants: { a: {} } }));
});

test.each([
  ["tenants:\n  a:\n    ordre:\n", "f.yaml:3: tenants.a.ordre: unknown field"],
  ["tenants:\n  a:\n    max:\n      extra:\n        licence:\n", "f.yaml:5: tenants.a.max.extra.licence: has no value"],
])("an empty field that has no default is refused plainly: %#", async (text, message) => {
  const document = await read(text);
  expect(() => document.check(Config)).toThrow(message);
});

test("an empty field of a submission is refused plainly", async () => {
  const document = await read(JOB.replace("name: main", "name: main\n    count:"));
  expect(() => readSubmission(document)).toThrow("f.yaml:4: asks[0].count: has no value");
});

test("every node of a full cluster may share one anchor", async () => {
  const rest = Array.from({ length: 4999 }, (_, i) => `  n${i}: *same\n`).join("");
  const document = await read(`nodes:\n  first: &same { oversubscription: { warmup: 1s } }\n${rest}# the end\n`);
  expect(Object.keys(document.check(Config).nodes)).toHaveLength(5000);
});

test.each(
  [
    [
      `a0: &a0 x\n${Array.from({ length: 30 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]\n`).join("")}`,
      "f.yaml: its aliases stand for too much",
    ],
    ["a: *nothing", "f.yaml: Unresolved alias"],
    [`a: 1\nb: ${"[".repeat(100_000)}`, "f.yaml:2: it is nested more than 50 deep"],
    ["- ".repeat(100_000), "f.yaml:1: it is nested more than 50 deep"],
    [Array.from({ length: 6000 }, (_, i) => `k${i}: 1\n`).join(""), "a section has at most 5000 keys"],
    ["#".repeat(8 * 2 ** 20 + 1), "it is larger than 8 MiB"],
  ].map(([text, message]) => [message, text]),
)("a file that would cost too much is refused: %s", async (message, text) => {
  await expect(read(text)).rejects.toThrow(message);
});
