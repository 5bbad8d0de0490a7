/** Bundles the Worker, the dashboard, the command, the agent and the SDK into `dist/`. */
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, relative } from "node:path";
import { type BuildOptions, build } from "esbuild";
import { parse } from "smol-toml";
import { openApiDocument } from "../src/protocol/openapi.ts";
import { DASHBOARD_BUILD } from "./dashboard-build.ts";
import { DIRECT_BUILTINS } from "./direct-builtins.ts";
import { licencesOf } from "./licences.ts";
import { WORKER_BUILD } from "./worker-build.ts";

const COMMON: BuildOptions = {
  bundle: true,
  format: "esm",
  outdir: "dist",
  write: false,
  metafile: true,
  logLevel: "warning",
};

const FOR_NODE: BuildOptions = {
  platform: "node",
  // Bundled CommonJS packages call `require` for Node's own modules.
  banner: {
    js: 'import { createRequire as __require__ } from "node:module"; const require = __require__(import.meta.url);',
  },
};

const BUNDLES: BuildOptions[] = [
  { ...WORKER_BUILD, entryPoints: { worker: "src/worker/index.ts" } },
  DASHBOARD_BUILD,
  { entryPoints: { client: "src/client/index.ts" }, platform: "neutral" },
  {
    ...FOR_NODE,
    entryPoints: { heddle: "src/cli/bin/heddle.ts", keeper: "src/agent/keeper/main.ts" },
    // A command loads only the chunks that it uses, which keeps `heddle run` quick to start.
    splitting: true,
    external: ["miniflare"],
    plugins: [DIRECT_BUILTINS],
  },
  {
    ...FOR_NODE,
    // It lies among the static assets, so that a machine can download it from the cluster that it joins.
    entryPoints: { "heddle-agent": "src/cli/bin/heddle-agent.ts" },
    outdir: DASHBOARD_BUILD.outdir,
    outExtension: { ".js": ".mjs" },
    define: { IS_SINGLE_FILE: "true" },
    // A Node that is too old must be able to parse all of it, to get as far as saying so.
    target: "node16",
    supported: { "top-level-await": true },
  },
];

/** Renaming into place means that a command which is running never reads half a file. */
function place(path: string, contents: string | Uint8Array): void {
  const draft = `dist/.draft.${process.pid}`;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(draft, contents, { mode: 0o755 });
  renameSync(draft, path);
}

const startedAt = new Date();
const results = await Promise.all(BUNDLES.map((options) => build({ ...COMMON, ...options })));
const files = new Map<string, string | Uint8Array>(
  results.flatMap(({ outputFiles = [] }) => outputFiles.map(({ path, contents }) => [relative(".", path), contents])),
);
// For `heddle deploy`, which also runs where there are no sources.
files.set("dist/wrangler.json", JSON.stringify(parse(readFileSync("wrangler.toml", "utf8"))));
files.set(`${DASHBOARD_BUILD.outdir}/openapi.json`, openApiDocument());
const inputs = results.flatMap(({ metafile }) => Object.keys(metafile?.inputs ?? {}));
files.set(`${DASHBOARD_BUILD.outdir}/licences.txt`, licencesOf(inputs));
for (const [path, contents] of files) place(path, contents);

// Whatever lies among the assets is published. Older chunks stay, for the commands that are running.
for (const entry of readdirSync(DASHBOARD_BUILD.outdir, { recursive: true, withFileTypes: true })) {
  const path = `${entry.parentPath}/${entry.name}`;
  if (entry.isFile() && !files.has(path)) rmSync(path, { force: true });
}
writeFileSync("dist/.built", [...files.keys()].join("\n"));
utimesSync("dist/.built", startedAt, startedAt);
