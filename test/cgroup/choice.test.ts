/** Which driver an agent takes. Each case is a process in a group of its own. */
import { spawnSync } from "node:child_process";
import { mkdirSync, rmdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { write } from "../../src/agent/cgroup/files.ts";
import { scratchDir } from "../agent/scratch.ts";
import { groupsIn } from "./guest.ts";

const ROOT = "/sys/fs/cgroup";
const MODULE = new URL("../../src/agent/cgroup/subtree.ts", import.meta.url).href;

function makeGroup(path) {
  const remove = (dir) => {
    for (const name of groupsIn(dir)) remove(join(dir, name));
    rmdirSync(dir);
  };
  mkdirSync(ROOT + path);
  onTestFinished(() => remove(ROOT + path));
  return ROOT + path;
}

/** What the choice prints in `group`, with a systemd that says `systemdSays`. */
function choose(group, options, { systemdSays = "", isAlone = true, uid = 0 } = {}) {
  const bin = scratchDir(0o755);
  writeFileSync(join(bin, "systemctl"), `#!/bin/sh\nprintf '${systemdSays}'`, { mode: 0o755 });
  const program = `
    const { chooseSubtree, limitsOf } = await import(${JSON.stringify(MODULE)});
    process.setuid(${uid});
    try {
      const subtree = chooseSubtree({ ...${JSON.stringify(options)}, onLog: ({ message }) => console.log(message) });
      console.log(subtree ? subtree + " " + Object.values(limitsOf(subtree)) : "process");
    } catch (error) { console.log(error.message); }`;
  const script = `echo $$ > "$0/cgroup.procs"; ${isAlone ? 'exec "$@"' : '"$@"; :'}`;
  const args = ["-c", script, group, process.execPath, "--input-type=module", "-e", program];
  return spawnSync("/bin/sh", args, { env: { PATH: bin }, encoding: "utf8" }).stdout.trim();
}

const delegated = { systemdSays: "ControlGroup=/heddle.service\\nDelegate=yes\\n" };

test("being root in a writable group is not delegation", () => {
  const group = makeGroup("/heddle.service");
  expect(choose(group, {}, { systemdSays: "ControlGroup=/heddle.service\\nDelegate=no\\n" })).toBe("process");
  expect(choose(group, {}, { systemdSays: "ControlGroup=/other/heddle.service\\nDelegate=yes\\n" })).toBe("process");
  expect(choose(ROOT, {}, delegated)).toBe("process");
  expect(groupsIn(group)).toEqual([]);
});

test("a delegated group is taken by default, also after a restart, and its limits are the machine's", () => {
  const group = makeGroup("/heddle.service");
  write(group, "cpu.max", "250000 100000");
  write(group, "memory.max", 2 ** 30);
  expect(choose(group, {}, delegated)).toBe(`${group}/containers 2500,${2 ** 30}`);
  expect(choose(`${group}/heddle-agent`, {}, delegated)).toBe(`${group}/containers 2500,${2 ** 30}`);
  expect([groupsIn(group).sort(), groupsIn(`${group}/heddle-agent`)]).toEqual([["containers", "heddle-agent"], []]);
});

test("a delegated group is left alone by a personal cluster, by --driver process, and if others share it", () => {
  const group = makeGroup("/heddle.service");
  expect(choose(group, { personal: true }, delegated)).toBe("process");
  expect(choose(group, { personal: true, driver: "cgroup" }, delegated)).toMatch(/^A personal cluster/);
  expect(choose(group, { driver: "process" }, delegated)).toBe("process");
  expect(choose(group, {}, { ...delegated, isAlone: false })).toMatch(/other processes share.*\nprocess$/);
  expect(groupsIn(group)).toEqual([]);
});

test("--driver cgroup needs no systemd and no root, and says why where it cannot work", () => {
  const group = makeGroup("/own");
  const asked = { driver: "cgroup" };
  expect(choose(ROOT, asked)).toMatch(/root cgroup.*--driver process/);
  expect(choose(makeGroup("/own/bare"), asked)).toMatch(/lacks these controllers: cpu, memory, pids/);
  expect(choose(group, asked, { uid: 61001 })).toMatch(/cannot make groups in .*own \(EACCES\)/);
  spawnSync("chown", ["61001", group, `${group}/cgroup.procs`, `${group}/cgroup.subtree_control`]);
  expect(choose(group, asked, { uid: 61001 })).toBe(`${group}/containers Infinity,Infinity`);
  expect(choose(`${group}/heddle-agent`, asked, { uid: 61001 })).toBe(`${group}/containers Infinity,Infinity`);
  expect(statSync(`${group}/containers/memory.high`).uid).toBe(61001);
});
