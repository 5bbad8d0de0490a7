/** Control planes that can be looked into, which `heddle dev` cannot. */
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { NAME, workerEntry } from "../../src/cli/dev/server.ts";
import { Heddle, nodeTransport } from "../../src/client/index.ts";
import { WORKER_BUILD } from "../worker-build.ts";
import { type Conditions, METERS_PATH, type Meters } from "./metered/meters.ts";
import type { Rig } from "./rig.ts";

type WorkerEntry = ReturnType<typeof workerEntry>;

export async function bundle(entry: string, define: Record<string, string> = {}): Promise<string> {
  const { outputFiles } = await build({ ...WORKER_BUILD, entryPoints: [entry], write: false, define });
  return outputFiles[0]?.text ?? "";
}

/** `arrange` may change the Worker's entry, or put others beside it. */
export async function withVariant<T>(
  script: string,
  arrange: (entry: WorkerEntry) => WorkerEntry[],
  measure: (rig: Rig, runtime: Miniflare) => Promise<T>,
): Promise<T> {
  const token = randomBytes(32).toString("hex");
  const resourcePersistencePath = mkdtempSync(join(tmpdir(), "heddle-bench-"));
  const workers = arrange(workerEntry(script, token, 0));
  const loopback = { host: "127.0.0.1", port: 0, inspectorHost: "127.0.0.1", inspectorPort: 0 };
  const runtime = new Miniflare({ cf: false, ...loopback, resourcePersistencePath, workers });
  try {
    const { origin: url } = await runtime.unsafeGetDirectURL(NAME);
    return await measure({ url, token, heddle: new Heddle({ url, token, transport: nodeTransport }) }, runtime);
  } finally {
    await runtime.dispose();
    rmSync(resourcePersistencePath, { recursive: true, force: true });
  }
}

/** `meter` gives what was used while its action ran. */
export async function withMeters<T>(
  conditions: Conditions,
  measure: (rig: Rig, meter: (action: () => Promise<unknown>) => Promise<Meters>) => Promise<T>,
): Promise<T> {
  const script = await bundle("scripts/bench/metered/worker.ts", { CONDITIONS: JSON.stringify(conditions) });
  return withVariant(
    script,
    (entry) => [entry],
    (rig) => {
      const read = async (): Promise<Meters> => (await fetch(rig.url + METERS_PATH)).json() as Promise<Meters>;
      return measure(rig, async (action) => {
        const before = await read();
        await action();
        const used = await read();
        for (const name of Object.keys(used) as (keyof Meters)[]) used[name] -= before[name];
        return used;
      });
    },
  );
}
