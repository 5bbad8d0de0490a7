import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PROBLEMS } from "../../src/protocol/problems.ts";
import { ROUTES } from "../../src/protocol/routes.ts";

const page = (name) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), "utf8");
const cells = (line) =>
  line
    .split("|")
    .slice(1, -1)
    .map((cell) => cell.trim());

test("the documented role table is the one in force", () => {
  const lines = page("security.md").split("\n");
  const [, ...roles] = cells(lines.find((line) => line.startsWith("| Route")));
  const documented = lines
    .filter((line) => /^\| `[A-Z]+ \//.test(line))
    .map(cells)
    .flatMap(([routes, ...marks]) =>
      routes.split(", ").map((route) => [route, roles.filter((_role, i) => marks[i] !== "").sort()]),
    );
  const inForce = Object.values(ROUTES).map(({ method, path, roles }) => [
    `\`${method} ${path || "/"}\``,
    roles.toSorted(),
  ]);
  expect(Object.fromEntries(documented)).toEqual(Object.fromEntries(inForce));
});

test("every problem is documented under its status", () => {
  const rows = page("api.md").split("\n").map(cells);
  for (const [code, [status]] of Object.entries(PROBLEMS)) {
    expect(rows.find(([statuses]) => statuses?.split(", ").includes(String(status)))?.[1]).toContain(`\`${code}\``);
  }
});
