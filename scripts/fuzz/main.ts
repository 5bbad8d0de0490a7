/**
 * `npm run test:fuzz -- [--requests N] [--seed N]`: schemathesis against the OpenAPI document of a live `heddle dev`.
 * It fails on any 5xx, and on any reply that the document does not describe. No agent runs, so no generated command does.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { ROUTES } from "../../src/protocol/routes.ts";
import { TestCluster } from "../../test/support/cluster.ts";
import { installVenv } from "../venv.ts";

const CHECKS = [
  "not_a_server_error",
  "status_code_conformance",
  "content_type_conformance",
  "response_headers_conformance",
  "response_schema_conformance",
];
const MOST_EXAMPLES_PER_ROUND = 500;
/** One short round may by chance have no valid request for some operation. */
const ROUNDS_TO_REACH_ALL = 8;

const { values } = parseArgs({
  options: { requests: { type: "string", default: "1000" }, seed: { type: "string", default: "1" } },
});
const [wanted, firstSeed] = [Number(values.requests), Number(values.seed)];
if (!(Number.isInteger(wanted + firstSeed) && wanted > 0)) throw new Error("--requests and --seed take whole numbers");

/** Gives the operation and the status of each generated request. */
async function runRound(cluster: TestCluster, seed: number, examples: number): Promise<[string, string][]> {
  const tally = join(cluster.dir, `tally-${seed}`);
  const flags = {
    checks: CHECKS.join(),
    // The walk over every boundary is the same each time, and too long for a short run.
    phases: seed === firstSeed && examples === MOST_EXAMPLES_PER_ROUND ? "coverage,fuzzing" : "fuzzing",
    seed,
    "max-examples": examples,
    "generation-database": "none",
    "generation-with-security-parameters": false,
    "suppress-health-check": "all",
    "request-timeout": 30,
    warnings: "off",
  };
  const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  const env = {
    ...process.env,
    SCHEMATHESIS_HOOKS: join(import.meta.dirname, "hooks.py"),
    HEDDLE_URL: cluster.url,
    HEDDLE_TOKEN: cluster.token,
    FUZZ_SEED: String(seed),
    FUZZ_TALLY: tally,
  };
  const command = ["run", `${cluster.url}/openapi.json`, "--no-shrink", ...args];
  const [code] = await once(spawn(join(bin, "st"), command, { cwd: cluster.dir, env, stdio: "inherit" }), "exit");
  if (code !== 0) throw new Error(`seed ${seed} failed. The server said:\n${cluster.server.command.stderr}`);
  return readFileSync(tally, "utf8")
    .trim()
    .split("\n")
    .map((line) => line.split(" ") as [string, string]);
}

/** The operations that accepted none of the requests. Only a WebSocket gets further than 426. */
function missedBy(replies: [string, string][]): string[] {
  const reached = new Set(replies.filter(([, status]) => /^2|426/.test(status)).map(([operation]) => operation));
  return Object.keys(ROUTES).filter((operation) => !reached.has(operation));
}

const bin = installVenv("fuzz", import.meta.dirname);
const cluster = await TestCluster.start({ agent: false });
try {
  let replies: [string, string][] = [];
  const isDone = (rounds: number): boolean =>
    replies.length >= wanted && (missedBy(replies).length === 0 || rounds >= ROUNDS_TO_REACH_ALL);
  for (let seed = firstSeed; !isDone(seed - firstSeed); seed++) {
    const examples = Math.min(Math.ceil((1.5 * wanted) / Object.keys(ROUTES).length), MOST_EXAMPLES_PER_ROUND);
    replies = replies.concat(await runRound(cluster, seed, examples));
  }
  const byStatus = Object.entries(Object.groupBy(replies, ([, status]) => status));
  console.log(
    `${replies.length} requests: ${byStatus.map(([status, same]) => `${same?.length} × ${status}`).join(", ")}`,
  );
  const missed = missedBy(replies);
  if (missed.length > 0) throw new Error(`no generated request was accepted by ${missed.join(", ")}`);
} finally {
  await cluster.stop();
}
