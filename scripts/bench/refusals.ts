/** How long input past each limit takes to refuse, with the heap of each isolate capped as it is on Cloudflare. */
import { writeFileSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { readConfigFile } from "../../src/cli/config-file.ts";
import { DEFAULT_SIZE } from "../../src/protocol/resources.ts";
import { type Benchmark, type Figure, percentile, sample, timed } from "./figures.ts";
import { HOSTILE } from "./hostile-input.ts";
import { withRig } from "./rig.ts";

const HEAP_MIB = 128;
const TRIES = 5;
/** A body without a length that has not been refused after 64 MiB never will be. */
const ENDLESS: string[] = Array(1024).fill(" ".repeat(65_536));

/** Each of 30 anchors stands for nine of the one before. */
function multiplying(first: string, use: (aliases: string) => string): string {
  const lines = Array.from({ length: 30 }, (_, i) => `a${i + 1}: &a${i + 1} ${use(`[${Array(9).fill(`*a${i}`)}]`)}`);
  return [`a0: &a0 ${first}`, ...lines].join("\n");
}

const FILES: Record<string, () => string> = {
  "YAML aliases that multiply": () => multiplying("x", (aliases) => aliases),
  "YAML merges that multiply": () => multiplying("{ x: 1 }", (aliases) => `{ <<: ${aliases} }`),
  "a YAML alias inside itself": () => "tenants: &t { a: { queues: *t } }\n",
  "deep YAML": () => "[".repeat(100_000),
  "too many YAML keys": () => Array.from({ length: 500_000 }, (_, i) => `k${i}: 1\n`).join(""),
  "a file of 64 MiB": () => "a: 1\n".repeat(2 ** 26 / 5),
};

/** Resolves once the refusal has come. Chunks are sent without a length, as fast as the server takes them. */
function sendRefused(url: string, method: string, token: string, body: string | string[]): Promise<void> {
  return new Promise((resolve, reject) => {
    const call = request(url, { method, headers: { Authorization: `Bearer ${token}` } });
    // A server may hang up on what it will not read, before its answer has been seen.
    call.on("error", (error) => (typeof body === "string" ? reject(error) : resolve()));
    call.on("response", ({ statusCode }: IncomingMessage) => {
      call.destroy();
      if (statusCode === 400 || statusCode === 413) resolve();
      else reject(new Error(`${method} ${url} answered ${statusCode}`));
    });
    const send = (next: number): void => {
      if (next === body.length) reject(new Error("a body without a length was read to its end"));
      else if (!call.destroyed) call.write(body[next], () => setImmediate(send, next + 1));
    };
    if (typeof body === "string") call.end(body);
    else send(0);
  });
}

async function readRefused(file: string): Promise<void> {
  const outcome = await readConfigFile(file).catch((error: Error) => error);
  if (!(outcome instanceof Error && outcome.message.includes(file)))
    throw new Error(`${file} was not refused by its name`, { cause: outcome });
}

async function figure(what: string, refusal: () => Promise<void>): Promise<Figure> {
  const times = await sample(0, TRIES, () => timed(refusal));
  return { name: `refusalMs: ${what}`, what: `  ${what}`, value: percentile(times, 0.5), unit: "ms" };
}

export const refusals: Benchmark = () => {
  process.env.MINIFLARE_WORKERD_V8_FLAGS = `--max-old-space-size=${HEAP_MIB}`;
  const measured = withRig(async ({ url, token, heddle, workDir }) => {
    const base = `${url}/v1/clusters/default`;
    await heddle.submitApp({ name: "target" });
    const node = await heddle.enrolNode({ name: "a", capacity: DEFAULT_SIZE });
    const figures: Figure[] = [];
    for (const { what, line, body } of HOSTILE) {
      const [method = "", path = ""] = line.split(" ");
      const [text, bearer] = [body(), path.endsWith("heartbeat") ? node.token : token];
      figures.push(await figure(what, () => sendRefused(base + path, method, bearer, text)));
    }
    figures.push(await figure("a body without a length", () => sendRefused(`${base}/apps`, "POST", token, ENDLESS)));
    for (const [what, text] of Object.entries(FILES)) {
      const file = join(workDir, "cluster.yaml");
      writeFileSync(file, text());
      figures.push(await figure(what, () => readRefused(file)));
    }
    await heddle.getApp("app-1");
    const value = Math.max(...figures.map((each) => each.value));
    return [{ name: "refusalMs", what: `Slowest refusal of ${figures.length} kinds`, value, unit: "ms" }, ...figures];
  });
  return measured.finally(() => delete process.env.MINIFLARE_WORKERD_V8_FLAGS);
};
