/** The control plane on Miniflare: the same Worker that wrangler deploys, with its objects' storage on disk. */
import { readFileSync } from "node:fs";
import { Miniflare, type MiniflareOptions } from "miniflare";
import { LIMITS } from "../../protocol/limits.ts";
import { withAssets } from "./assets.ts";

export interface ServerOptions {
  /** The bundled Worker. */
  script: string | URL;
  /** 0 picks a free one. */
  port: number;
  dataDir: string;
  secret: string;
  /** The static assets, if they are wanted. */
  assetsDir?: string;
}

export interface Server {
  url: string;
  /** For tests that evict objects. */
  runtime: Miniflare;
  stop(): Promise<void>;
}

export const NAME = "heddle";
const LOOPBACK = "127.0.0.1";

/** A test holds this equal to the one in `wrangler.toml`. */
export const COMPATIBILITY_DATE = "2026-12-01";

export type WorkerEntry = Extract<MiniflareOptions, { workers: unknown }>["workers"][number];

/** What `wrangler.toml` says, as Miniflare wants it. `contents` is the bundled Worker's text. */
export function workerEntry(contents: string, secret: string, port: number): WorkerEntry {
  return {
    config: {
      name: NAME,
      compatibilityDate: COMPATIBILITY_DATE,
      manifest: { mainModule: "worker.js", modules: { "worker.js": { type: "esm", contents } } },
      exports: {
        Coordinator: { type: "durable-object", storage: "sqlite" },
        NodeObject: { type: "durable-object", storage: "sqlite" },
      },
      env: {
        COORDINATOR: { type: "durable-object", worker: NAME, exportName: "Coordinator" },
        NODE: { type: "durable-object", worker: NAME, exportName: "NodeObject" },
        REQUEST_RATE: { type: "rate-limit", namespace: NAME, simple: LIMITS.requestRate },
        HEDDLE_SECRET: { type: "text", value: secret },
        HEDDLE_LOCAL: { type: "text", value: "true" },
      },
    },
    // Miniflare's own port passes each request through a proxy Worker, which halves the request rate.
    dev: { unsafeDirectSockets: [{ host: LOOPBACK, port }] },
  };
}

export async function startServer({ script, port, dataDir, secret, assetsDir }: ServerOptions): Promise<Server> {
  const worker = workerEntry(readFileSync(script, "utf8"), secret, port);
  const miniflare = new Miniflare({
    cf: false,
    host: LOOPBACK,
    port: 0,
    resourcePersistencePath: dataDir,
    workers: assetsDir === undefined ? [worker] : withAssets(worker, assetsDir),
  });
  try {
    const { origin } = await miniflare.unsafeGetDirectURL(NAME);
    return { url: origin, runtime: miniflare, stop: () => miniflare.dispose() };
  } catch (error) {
    await miniflare.dispose().catch(() => undefined);
    throw error;
  }
}
