import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { layoutOf } from "../../src/agent/data-directory.ts";
import { SYSTEM_PATH } from "../../src/agent/launches.ts";
import { logPath, readRing } from "../../src/agent/logs/ring.ts";
import { scratchDir, update } from "./scratch.ts";

export const release = (id) => ({ id, reason: "released", message: "released by its master" });

/** A driver on a fresh data directory, with short ways to use it. */
export async function rigFor(open, dir = scratchDir(), dataDir = join(dir, "data")) {
  const layout = layoutOf(dataDir);
  const rig = {
    dir,
    layout,
    driver: await open(layout),
    apply: (changes) =>
      rig.driver.apply({ generation: 1, start: [], stop: [], terms: [], clockLeadMs: 0, forget: [], ...changes }),
    start(id, command, options = {}) {
      const { cpuMillis = 1000, memoryMiB = 512, execution = "guaranteed", maxProcesses = 100, ...rest } = options;
      const { user, env, terms, ...launch } = rest;
      const shared = { launch: { command, env: { PATH: SYSTEM_PATH, ...env }, ...launch }, maxProcesses, user };
      const resources = { cpuMillis, memoryMiB, gpus: 0 };
      rig.apply({
        start: [{ ...shared, resources, execution, containers: [{ id, env: {} }] }],
        terms: terms ? [{ id, ...terms }] : [],
      });
    },
    async outcome(id) {
      await expect.poll(() => rig.driver.containers.get(id)?.state).toBe("finished");
      return rig.driver.containers.get(id).outcome;
    },
    run(id, command, options?) {
      rig.start(id, command, options);
      return rig.outcome(id);
    },
    output: (id, stream = "stdout") => readRing(logPath(layout.logs, id, stream), 0, 1 << 24).data.toString(),
    printed: (id, text) => expect.poll(() => rig.output(id)).toContain(text),
    /** The number on its first line of output. */
    async pid(id) {
      await rig.printed(id, "\n");
      return Number.parseInt(rig.output(id), 10);
    },
    status: (id) => JSON.parse(readFileSync(`${rig.driver.containers.get(id).dir}.json`, "utf8")),
    /** Gives the denial, if there is one. */
    async update(id, updateId, fields) {
      rig.apply({ terms: [{ id, update: update(updateId, fields) }] });
      await expect.poll(() => rig.driver.containers.get(id).update?.id).toBe(updateId);
      return rig.driver.containers.get(id).update.denied;
    },
    usage: (id) => rig.driver.sample.containers.find((usage) => usage.id === id),
    async reopen(meanwhile?) {
      await rig.driver.close();
      await meanwhile?.();
      rig.driver = await open(layout);
    },
  };
  onTestFinished(async () => {
    const ids = [...rig.driver.containers.keys()];
    rig.apply({ stop: ids.map(release) });
    for (const id of ids) await rig.outcome(id);
    await rig.driver.close();
  });
  return rig;
}
