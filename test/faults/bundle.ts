/** Bundles the production code, unchanged on disk, together with the simulated platform that it is to run on. */
import { readFile } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import { build, type Plugin } from "esbuild";

const ROOT = resolve(import.meta.dirname, "../..");
const STAND_INS = join(import.meta.dirname, "stand-ins");

/** A change to the source on its way into the bundle. `from` must occur exactly once in the file. */
export interface Edit {
  readonly file: string;
  readonly from: string | RegExp;
  readonly to: string;
  /** What `to` needs, and the file lacks. */
  readonly imports?: string;
}

/** Who imports what, and what it gets instead. */
const SUBSTITUTES: [importer: string, imported: RegExp, standIn: string][] = [
  ["src/worker/", /^cloudflare:workers$/, "cloudflare-workers.ts"],
  ["src/worker/", /\/cluster\/step\.ts$/, "step.ts"],
  ["src/worker/", /\/cluster\/snapshot\.ts$/, "snapshot.ts"],
  ["src/worker/", /^quick-lru$/, "quick-lru.ts"],
  ["src/agent/", /^ws$/, "ws.ts"],
  ["src/agent/enrolment.ts", /^node:crypto$/, "crypto.ts"],
  ["src/agent/connection.ts", /^node:timers\/promises$/, "timers.ts"],
  ["src/agent/enrolment.ts", /^node:fs$|\/data-directory\.ts$/, "enrolment-file.ts"],
];

/** With these values, a small cluster does what otherwise only a large one does. */
const LOW_THRESHOLDS: [file: string, name: string, value: number][] = [
  ["src/worker/storage/journal.ts", "MIN_FOLD_WEIGHT", 20_000],
  ["src/worker/storage/journal.ts", "RECORDS_PER_SNAPSHOT_ENTRY", 3],
  ["src/worker/storage/store.ts", "MAX_RECENT_CHARS", 3000],
  ["src/worker/storage/store.ts", "CACHED_LAUNCH_CHARS", 0],
  ["src/worker/storage/store.ts", "EXPIRED_ROWS_PER_STEP", 4],
  ["src/worker/storage/container-history.ts", "BUCKET_SIZE", 8],
  ["src/worker/storage/rows.ts", "ROW_CHARS", 1000],
  ["src/worker/coordinator/courier.ts", "MAX_IN_FLIGHT", 2],
  ["src/worker/coordinator/courier.ts", "CALLS_PER_INVOCATION", 2],
  ["src/worker/coordinator/patrol.ts", "NODES_PER_LEG", 1],
  ["src/core/cluster/scheduling/pass.ts", "STEPS_PER_PASS", 3],
  ["src/core/cluster/nodes/wanted.ts", "LAUNCH_CHARS_PER_SET", 1],
];

export async function bundle(outfile: string, edits: readonly Edit[]): Promise<void> {
  await build({
    entryPoints: [join(import.meta.dirname, "main.ts")],
    outfile,
    bundle: true,
    format: "esm",
    platform: "node",
    sourcemap: "inline",
    logLevel: "silent",
    plugins: [substituting(), editing([...LOW_THRESHOLDS.map(adjusting), ...edits])],
  });
}

function adjusting([file, name, value]: (typeof LOW_THRESHOLDS)[number]): Edit {
  const registry = JSON.stringify(join(STAND_INS, "thresholds.ts"));
  return {
    file,
    from: new RegExp(`^const ${name} = (.+);$`, "m"),
    to: `import * as of${name} from ${registry}; let ${name} = $1; of${name}.adjustable("${name}", (isLow) => { ${name} = isLow ? ${value} : $1; });`,
  };
}

function substituting(): Plugin {
  return {
    name: "stand-ins",
    setup(bundler) {
      for (const [importers, filter, standIn] of SUBSTITUTES) {
        bundler.onResolve({ filter }, ({ importer }) =>
          relative(ROOT, importer).startsWith(importers) ? { path: join(STAND_INS, standIn) } : undefined,
        );
      }
    },
  };
}

function editing(edits: readonly Edit[]): Plugin {
  return {
    name: "edits",
    setup(bundler) {
      const unused = new Set(edits);
      bundler.onLoad({ filter: /\/src\/.*\.ts$/ }, async ({ path }) => {
        const own = edits.filter(({ file }) => join(ROOT, file) === path);
        if (own.length === 0) return undefined;
        let contents = await readFile(path, "utf8");
        for (const edit of own) {
          const pattern = typeof edit.from === "string" ? edit.from : new RegExp(edit.from, `${edit.from.flags}g`);
          const matches =
            typeof pattern === "string" ? contents.split(pattern).length - 1 : contents.match(pattern)?.length;
          if (matches === 1) unused.delete(edit);
          contents = `${edit.imports ?? ""}${contents.replace(edit.from, edit.to)}`;
        }
        return { contents, loader: "ts" };
      });
      bundler.onEnd(() => ({
        errors: [...unused].map(({ file, from }) => ({ text: `${file} no longer has exactly one ${from}` })),
      }));
    },
  };
}
