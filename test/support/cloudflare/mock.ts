/**
 * As much of Cloudflare's API as wrangler needs to deploy Heddle, on loopback. What is uploaded then runs at `edge`.
 *
 * @example
 * const cloudflare = await MockCloudflare.start(dir);
 * onTestFinished(() => cloudflare.stop());
 * await new Command(["deploy"], { env: cloudflare.environment(home) }).result;
 */
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Edge, type Upload } from "./edge.ts";

interface Worker {
  secrets: Record<string, string>;
  classes: string[];
  migrationTag?: string;
}

class Refusal extends Error {
  readonly status: number;
  readonly code: number;

  constructor(status: number, code: number, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

export class MockCloudflare {
  accounts = [{ id: "a".repeat(32), name: "Lab" }];
  readonly workers = new Map<string, Worker>();
  readonly uploads: Upload[] = [];
  /** Each as `METHOD /path`. */
  readonly calls: string[] = [];
  /** Calls that match are refused. */
  refusing: RegExp | undefined;
  readonly edge: Edge;
  readonly #refusedFile: string;
  readonly #server: Server;
  readonly #blobs = new Map<string, Buffer>();
  #manifest: Record<string, { hash: string }> = {};

  static async start(dir: string): Promise<MockCloudflare> {
    const mock = new MockCloudflare(dir);
    await once(mock.#server, "listening");
    return mock;
  }

  private constructor(dir: string) {
    this.edge = new Edge(dir);
    this.#refusedFile = join(dir, "refused-hosts");
    this.#server = createServer(async (request, response) => {
      const { status, ...body } = await this.#serve(request).then(
        (result) => ({ status: 200, success: true, result, errors: [] }),
        ({ status = 400, code, message }: Refusal) => ({ status, success: false, errors: [{ code, message }] }),
      );
      response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify({ ...body, messages: [] }));
    }).listen(0, "127.0.0.1");
  }

  /** Where the Worker answers for a program that knows nothing of the mock. */
  get edgeUrl(): string {
    return `http://127.0.0.1:${this.edge.port}`;
  }

  /** All the variables of a computer that is signed in here, and has nothing of the real one's settings. */
  environment(home: string): Record<string, string | undefined> {
    return {
      PATH: process.env.PATH,
      HOME: home,
      TMPDIR: home,
      CLOUDFLARE_API_BASE_URL: `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`,
      CLOUDFLARE_API_TOKEN: "mock",
      WRANGLER_SEND_METRICS: "false",
      WRANGLER_SEND_ERROR_REPORTS: "false",
      WRANGLER_HIDE_BANNER: "true",
      NODE_OPTIONS: `--import ${new URL("offline.ts", import.meta.url)}`,
      MOCK_EDGE_PORT: String(this.edge.port),
      MOCK_REFUSED_FILE: this.#refusedFile,
    };
  }

  /** Fails if anything tried to reach another host. */
  async stop(): Promise<void> {
    this.#server.close().closeAllConnections();
    await this.edge.stop();
    if (existsSync(this.#refusedFile)) throw new Error(`Refused to reach ${readFileSync(this.#refusedFile, "utf8")}`);
  }

  async #serve(request: IncomingMessage): Promise<unknown> {
    const call = `${request.method} ${request.url?.replace(/\?.*/, "")}`;
    const body = new Response(await buffer(request), {
      headers: { "Content-Type": request.headers["content-type"] ?? "" },
    });
    this.calls.push(call);
    if (this.refusing?.test(call)) throw new Refusal(403, 10023, "The mock was told to refuse this.");
    const [, method, name, rest] =
      /^(\w+) \/accounts\/\w+\/workers\/(?:scripts|services|workers)\/([^/]+)(.*)/.exec(call) ?? [];
    if (name !== undefined) return this.#serveWorker(`${method} ${rest}`.trim(), name, body);
    switch (call.replace(/ \/accounts\/\w+\/workers/, " ")) {
      case "GET /user/tokens/verify":
      case "GET /user":
        return {};
      case "GET /accounts":
        return this.accounts;
      case "GET /memberships":
        return this.accounts.map((account) => ({ account }));
      case "GET /subdomain":
        return { subdomain: "lab" };
      case "GET /scripts":
        return [...this.workers].map(([id, { migrationTag }]) => ({ id, migration_tag: migrationTag }));
      case "POST /assets/upload":
        for (const [hash, file] of await body.formData())
          this.#blobs.set(hash, Buffer.from(await textOf(file), "base64"));
        return { jwt: "uploaded" };
      default:
        throw new Error(`The mock does not know ${call}.`);
    }
  }

  async #serveWorker(action: string, name: string, body: Response): Promise<unknown> {
    if (action === "POST /assets-upload-session") {
      ({ manifest: this.#manifest } = (await body.json()) as { manifest: Record<string, { hash: string }> });
      const hashes = Object.values(this.#manifest).map(({ hash }) => hash);
      return { jwt: "session", buckets: [hashes.filter((hash) => !this.#blobs.has(hash))] };
    }
    if (action === "PUT") return this.#upload(name, await body.formData());
    const worker = this.workers.get(name);
    if (worker === undefined) throw new Refusal(404, 10007, "This Worker does not exist on your account.");
    const subdomain = { enabled: true, previews_enabled: false };
    const script = { tag: "tag", last_deployed_from: "wrangler", migration_tag: worker.migrationTag };
    switch (action) {
      case "GET":
        return { default_environment: { environment: "production", script }, subdomain };
      case "GET /secrets":
        return Object.keys(worker.secrets).map((name) => ({ name, type: "secret_text" }));
      case "GET /deployments":
        return { deployments: [] };
      case "POST /versions":
        return this.#upload(name, await body.formData());
      case "POST /subdomain":
        return subdomain;
      case "POST /deployments":
      case "PATCH /script-settings":
        return {};
      default:
        throw new Error(`The mock does not know ${action} on a Worker.`);
    }
  }

  async #upload(name: string, form: FormData): Promise<unknown> {
    const parts = await Promise.all([...form].map(async ([part, value]) => [part, await textOf(value)]));
    const { metadata, ...modules } = Object.fromEntries(parts);
    const assets = Object.entries(this.#manifest).map(([path, { hash }]) => [path, this.#blobs.get(hash)]);
    const upload: Upload = { name, metadata: JSON.parse(metadata), modules, assets: Object.fromEntries(assets) };
    const worker = this.workers.get(name) ?? { secrets: {}, classes: [] };
    const { bindings, migrations } = upload.metadata;
    for (const { name, type, text = "" } of bindings) if (type === "secret_text") worker.secrets[name] = text;
    worker.classes.push(...(migrations?.steps.flatMap((step) => step.new_sqlite_classes) ?? []));
    worker.migrationTag = migrations?.new_tag ?? worker.migrationTag;
    this.workers.set(name, worker);
    this.uploads.push(upload);
    await this.edge.run(upload, worker.secrets, worker.classes);
    const id = crypto.randomUUID();
    return { id, deployment_id: id, resources: { script: { etag: "etag" } } };
  }
}

function textOf(part: string | File): string | Promise<string> {
  return typeof part === "string" ? part : part.text();
}
