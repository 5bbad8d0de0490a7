import { expect, test } from "vitest";
import { fields, stateCell, table } from "../../src/cli/display/table.ts";
import { render, shorten } from "../../src/cli/display/text.ts";

const LONG = "a name that is far too long for a narrow terminal";
const apps = table(
  [
    { id: "app-10", state: "failed", live: 1200, name: LONG },
    { id: "app-9", state: "running", live: 3, name: "short" },
  ],
  {
    ID: ({ id }) => id,
    KIND: () => "managed",
    STATE: ({ state }) => stateCell(state),
    LIVE: ({ live }) => live,
    NAME: ({ name }) => name,
  },
  { loose: ["NAME"], optional: ["KIND", "LIVE"] },
);
const narrow = (columns: number) => render([apps], { columns, hasColour: false });

test("in a pipe nothing is cut or coloured, and numbers are aligned right", () => {
  expect(render([apps])).toEqual([
    "ID      KIND     STATE    LIVE  NAME",
    `app-10  managed  failed   1200  ${LONG}`,
    "app-9   managed  running     3  short",
  ]);
});

test("a narrow terminal first gets shorter names, and then fewer columns, which are named", () => {
  expect(narrow(60)[1]).toBe("app-10  managed  failed   1200  a name that is far too long…");
  expect(narrow(50)).toEqual([
    "ID      STATE    LIVE  NAME",
    "app-10  failed   1200  a name that is far too lon…",
    "app-9   running     3  short",
    "Not shown: KIND. Add `| cat` for all.",
  ]);
});

test("no terminal is so narrow that an id is cut", () => {
  expect(narrow(3)[1]).toMatch(/^app-10 {2}failed /);
});

test("wide, joined and combining characters take the columns that a terminal gives them", () => {
  const names = ["日本語", "👩‍🔬", "e\u0301", "ab"];
  expect(render([table(names, { A: (name) => name, B: () => "x" })])).toEqual([
    "A       B",
    "日本語  x",
    "👩‍🔬      x",
    "e\u0301       x",
    "ab      x",
  ]);
});

test("a text is never cut inside a character", () => {
  expect(shorten("日本語です", 6)).toBe("日本…");
  expect(shorten("👩‍🔬👩‍🔬👩‍🔬", 5)).toBe("👩‍🔬👩‍🔬…");
  expect(shorten("𠮷𠮷𠮷", 4)).toBe("𠮷…");
  expect(shorten("日本語", 6)).toBe("日本語");
});

test("colour marks headings and states that matter, and moves nothing", () => {
  const [, failed, running] = render([apps], { columns: 200, hasColour: true });
  expect(failed).toBe(`app-10  managed  \x1b[31mfailed\x1b[39m   1200  ${LONG}`);
  expect(running).toBe(render([apps])[2]);
});

test("a user's escapes stay text where Heddle's own colours are on", () => {
  const text = "\x1b[31m\n";
  const blocks = [text, fields({ A: text }), table([text], { A: (cell) => cell })];
  const lines = render(blocks, { columns: 80, hasColour: true });
  expect(lines).toEqual(["\\u001b[31m\\n", "A  \\u001b[31m\\n", "\x1b[1mA\x1b[22m", "\\u001b[31m\\n"]);
});
