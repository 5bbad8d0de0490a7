/** Bundles the Worker, the dashboard, the command, the agent's keeper and the SDK into `dist/`. */
import { mkdirSync, renameSync, utimesSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { type BuildOptions, build } from "esbuild";
import { DASHBOARD_BUILD } from "./dashboard-build.ts";
import { WORKER_BUILD } from "./worker-build.ts";

const common: BuildOptions = { bundle: true, format: "esm", outdir: "dist", write: false, logLevel: "warning" };

const bundles: BuildOptions[] = [
  { ...WORKER_BUILD, entryPoints: { worker: "src/worker/index.ts" } },
  DASHBOARD_BUILD,
  {
    entryPoints: { heddle: "src/cli/main.ts", keeper: "src/agent/keeper/main.ts", client: "src/client/index.ts" },
    platform: "node",
    // A command loads only the chunks that it uses, which keeps `heddle run` quick to start.
    splitting: true,
    external: ["miniflare"],
    // Bundled CommonJS packages call `require` for Node's own modules.
    banner: {
      js: 'import { createRequire as __require__ } from "node:module"; const require = __require__(import.meta.url);',
    },
  },
];

const startedAt = new Date();
const results = await Promise.all(bundles.map((options) => build({ ...common, ...options })));
for (const file of results.flatMap((result) => result.outputFiles ?? [])) {
  // Renaming into place means that a command which is running never reads half a file.
  const draft = `dist/.draft.${process.pid}`;
  mkdirSync(dirname(file.path), { recursive: true });
  writeFileSync(draft, file.contents, { mode: 0o755 });
  renameSync(draft, file.path);
}
writeFileSync("dist/.built", "");
utimesSync("dist/.built", startedAt, startedAt);
