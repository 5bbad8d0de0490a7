import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const ROOT = join(import.meta.dirname, "../..");
const PAGES = globSync(["README.md", "CONTRIBUTING.md", "docs/**/*.md"], { cwd: ROOT });
const REPOSITORY_PATH = /(?<![\w./~@$-])(?:\.\/)?((?:src|test|scripts|docs|examples|integrations|\.ci)\/[\w./*{},-]*)/g;
/** Maven makes these. */
const BUILT = /\/target(\/|$)/;

const read = (page) => readFileSync(join(ROOT, page), "utf8");
const withoutBlocks = (text) => text.replace(/^ *```.*?^ *```/gms, "");
const firstGroups = (text, pattern) => Array.from(text.matchAll(pattern), ([, group]) => group);

/** As GitHub makes them: a repeated heading gets a number. */
function anchorsIn(page) {
  const slugs = firstGroups(withoutBlocks(read(page)), /^#+ (.+)$/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/\]\(.*?\)|[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
  return slugs.map((slug, i) => {
    const earlier = slugs.slice(0, i).filter((other) => other === slug).length;
    return earlier === 0 ? slug : `${slug}-${earlier}`;
  });
}

function resolves(page, link) {
  const [path, anchor] = link.split("#");
  const target = path === "" ? page : join(dirname(page), decodeURI(path));
  return existsSync(join(ROOT, target)) && (anchor === undefined || anchorsIn(target).includes(anchor));
}

function brokenIn(page, text) {
  const prose = withoutBlocks(text).replace(/`[^`]*`/g, "");
  const links = [/\]\(([^)\s]+)/g, /^\[[^\]]+\]: (\S+)/gm, /\b(?:src|srcset|href)="([^"]+)"/g]
    .flatMap((pattern) => firstGroups(prose, pattern))
    .filter((link) => !/^\w+:/.test(link));
  const labels = firstGroups(prose, /\]\[([^\]]+)\]/g);
  const paths = firstGroups(text.replace(/\]\([^)]*\)/g, "]"), REPOSITORY_PATH).map((path) =>
    path.replace(/[.,]+$/, ""),
  );
  return [
    ...links.filter((link) => !resolves(page, link)),
    ...labels.filter((label) => !prose.includes(`\n[${label}]: `)),
    ...paths.filter((path) => !BUILT.test(path) && globSync(path, { cwd: ROOT }).length === 0),
  ];
}

test("every link, anchor and repository path in the manual leads somewhere", () => {
  const sample =
    "[a](nowhere.md), [b](leases.md#nothing), [c](leases.md#gangs), [d][unset], `src/core` and `src/gone.ts`.";
  expect(brokenIn("docs/sharing.md", sample)).toEqual(["nowhere.md", "leases.md#nothing", "unset", "src/gone.ts"]);
  expect(PAGES).toEqual(expect.arrayContaining(["README.md", "docs/sharing.md"]));
  expect(PAGES.flatMap((page) => brokenIn(page, read(page)).map((what) => `${page}: ${what}`))).toEqual([]);
});
