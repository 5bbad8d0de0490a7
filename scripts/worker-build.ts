import type { BuildOptions } from "esbuild";

/** How a Worker is bundled for Miniflare. */
export const WORKER_BUILD = {
  bundle: true,
  format: "esm",
  conditions: ["workerd", "worker", "browser"],
  external: ["cloudflare:*"],
} satisfies BuildOptions;
