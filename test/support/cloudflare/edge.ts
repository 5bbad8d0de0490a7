/** Runs an uploaded Worker from its upload alone, behind the platform's own router for static assets. */
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { dirname, join } from "node:path";
import { Miniflare } from "miniflare";
import type { WorkerEntry } from "../../../src/cli/dev/server.ts";

interface Binding {
  name: string;
  type: string;
  text?: string;
  class_name?: string;
  namespace_id?: string;
  simple?: { limit: number; period: 10 | 60 };
}

export interface Upload {
  name: string;
  metadata: {
    main_module: string;
    compatibility_date: string;
    bindings: Binding[];
    migrations?: { new_tag: string; steps: { new_sqlite_classes: string[] }[] };
    assets: { config: { _headers?: string; run_worker_first?: string[] } };
  };
  modules: Record<string, string>;
  assets: Record<string, Buffer>;
}

export class Edge {
  /** So many connections are answered as by a server that has not heard of the Worker. */
  coldAnswers = 0;
  readonly #dir: string;
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer((socket) => this.#accept(socket)).listen(0, "127.0.0.1");
  #runtime: Miniflare | undefined;
  #runtimePort = 0;

  constructor(dir: string) {
    this.#dir = dir;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  /** Replaces the Worker that is running. Objects keep their storage. */
  async run(upload: Upload, secrets: Record<string, string>, classes: string[]): Promise<void> {
    await this.#runtime?.dispose();
    const { name, metadata, modules } = upload;
    const config: WorkerEntry["config"] = {
      name,
      compatibilityDate: metadata.compatibility_date,
      manifest: {
        mainModule: metadata.main_module,
        modules: mapValues(modules, (contents) => ({ type: "esm", contents })),
      },
      exports: Object.fromEntries(classes.map((name) => [name, { type: "durable-object", storage: "sqlite" }])),
      env: { ...bindingsOf(upload), ...mapValues(secrets, (value) => ({ type: "text", value })) },
      assets: {
        directory: this.#unpack(upload),
        hasUserWorker: true,
        runWorkerFirst: metadata.assets.config.run_worker_first,
      },
    };
    const resourcePersistencePath = join(this.#dir, "objects");
    this.#runtime = new Miniflare({
      cf: false,
      host: "127.0.0.1",
      port: 0,
      resourcePersistencePath,
      workers: [{ config }],
    });
    this.#runtimePort = Number((await this.#runtime.ready).port);
  }

  async stop(): Promise<void> {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
    await this.#runtime?.dispose();
  }

  #unpack({ assets, metadata }: Upload): string {
    const directory = join(this.#dir, "assets");
    rmSync(directory, { recursive: true, force: true });
    for (const [path, contents] of Object.entries({ ...assets, _headers: metadata.assets.config._headers ?? "" })) {
      mkdirSync(dirname(join(directory, path)), { recursive: true });
      writeFileSync(join(directory, path), contents);
    }
    return directory;
  }

  #accept(socket: Socket): void {
    this.#sockets.add(socket.on("error", () => undefined));
    if (this.coldAnswers-- > 0) {
      socket.once("data", () => socket.end("HTTP/1.1 404 Not Found\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"));
      return;
    }
    socket.pipe(connect(this.#runtimePort, "127.0.0.1").on("error", () => socket.destroy())).pipe(socket);
  }
}

function bindingsOf({ name: worker, metadata }: Upload): WorkerEntry["config"]["env"] {
  const entries = metadata.bindings.flatMap(({ name, type, class_name, namespace_id, simple }): [string, object][] => {
    if (type === "durable_object_namespace")
      return [[name, { type: "durable-object", worker, exportName: class_name }]];
    return type === "ratelimit" ? [[name, { type: "rate-limit", namespace: namespace_id, simple }]] : [];
  });
  return Object.fromEntries(entries) as WorkerEntry["config"]["env"];
}

function mapValues<const To>(record: Record<string, string>, change: (value: string) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
}
