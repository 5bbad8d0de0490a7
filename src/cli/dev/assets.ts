/**
 * The dashboard's files under `heddle dev`. Miniflare would put two Workers in front of a Worker that has assets, and
 * every API call would pay for them. So the files are a Worker of their own, which is asked only about other paths.
 */
import type { WorkerEntry } from "./server.ts";

const FRONT = `
import api from "./worker.js";
export * from "./worker.js";
export default {
  fetch(request, env, context) {
    const { url, method, headers } = request;
    const toApi = () => api.fetch(request, env, context);
    if (new URL(url).pathname.startsWith("/v1/")) return toApi();
    const asked = env.FILES.fetch(url, { method, headers, redirect: "manual" });
    return asked.then((reply) => (reply.status === 404 ? toApi() : reply));
  },
};`;

/** Serves `directory` through the platform's own code, so `_headers` and paths without `.html` act as when deployed. */
export function withAssets({ config, dev }: WorkerEntry, directory: string): WorkerEntry[] {
  const { name, compatibilityDate, manifest, env } = config;
  const FILES = { type: "worker", worker: `${name}-files` } as const;
  // Miniflare wants code in every Worker, though this one's never runs.
  const files = {
    name: FILES.worker,
    compatibilityDate,
    manifest: leading("export default {};"),
    assets: { directory },
  };
  return [
    { dev, config: { ...config, manifest: leading(FRONT, manifest), env: { ...env, FILES } } },
    { config: files },
  ];
}

type Manifest = WorkerEntry["config"]["manifest"];

/** A manifest whose main module is `contents`, which may import the modules of `behind`. */
function leading(contents: string, behind?: Manifest): Manifest {
  return { mainModule: "main.js", modules: { "main.js": { type: "esm", contents }, ...behind?.modules } };
}
