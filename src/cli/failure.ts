/** The server says what to do in terms of its API. This says it in terms of the command. */
import { SINGLE_FILE } from "../agent/single-file.ts";
import { ConnectionError, HeddleError, isRefused } from "../client/index.ts";
import type { Missing } from "../protocol/problems.ts";
import { AdvisedError } from "./advice.ts";
import { connect, SET_VARIABLES, type Source, sourceOfCredentials } from "./connect.ts";
import { didYouMean } from "./help/spelling.ts";
import { firstOf } from "./listing.ts";
import { note } from "./terminal.ts";

/** A suggestion is not worth waiting out an outage for. */
const LOOK_UP_MS = 2000;

const WHEN_DOWN: Record<Source, string> = {
  dev: "That is where `heddle dev` last ran. Start it again, or sign in to another cluster with `heddle login URL`.",
  login: "That is your saved login. Check the network, or change it with `heddle login URL` or `heddle logout`.",
  environment: "That is what HEDDLE_URL names. Check it, and start `heddle dev` if the cluster is a local one.",
  given: "Check the address, and that the server is up.",
};

const WHEN_UNKNOWN: Record<Source, string> = {
  dev: "Another cluster has the port that `heddle dev` saved. Start it again, or sign in with `heddle login URL`.",
  login: "Sign in with another token: `heddle login URL`. An admin makes one with `heddle token create`.",
  environment: "Set HEDDLE_TOKEN to a valid token, or unset it to use what `heddle login URL` saved.",
  given: "An admin makes one with `heddle token create`.",
};

const WHERE_LISTED: Record<Missing["kind"], string> = {
  application: "`heddle ls` lists those that are kept and that your token may see.",
  container: "`heddle status APP` lists an application's containers.",
  node: "`heddle node ls` lists the nodes.",
  tenant: "`heddle queue ls` lists the tenants, and an admin adds one with `heddle config apply`.",
  token: "`heddle token ls` lists their ids.",
  cluster: "Check HEDDLE_CLUSTER or your login's --cluster, or begin the cluster with `heddle config apply FILE`.",
};

/** Every failure ends here, as its cause and the next step. HEDDLE_DEBUG adds the stack. */
export async function reportFailure(error: unknown): Promise<void> {
  process.exitCode = 1;
  note(`heddle: ${error instanceof Error ? error.message : String(error)}`);
  const step = await nextStep(error);
  if (step !== undefined) note(step);
  if (process.env.HEDDLE_DEBUG) console.error(error);
}

async function nextStep(error: unknown): Promise<string | undefined> {
  if (error instanceof AdvisedError) return error.step;
  const isAccessAtFault = error instanceof ConnectionError || isRefused(error, "unauthenticated", "forbidden");
  if (SINGLE_FILE !== undefined) return isAccessAtFault ? SET_VARIABLES : undefined;
  if (error instanceof ConnectionError) return WHEN_DOWN[sourceOfCredentials("url")];
  if (!(error instanceof HeddleError)) return undefined;
  const { missing } = error.problem;
  if (missing !== undefined)
    return didYouMean(missing.name, await namesOf(missing.kind).catch(() => [])) ?? WHERE_LISTED[missing.kind];
  switch (error.code) {
    case "unauthenticated":
      return WHEN_UNKNOWN[sourceOfCredentials("token")];
    case "forbidden":
      return "An admin can make a token with another role or tenant: see `heddle token create --help`.";
    case "config-changed":
      return "Read it again with `heddle config get`, and make your change to that.";
    case "still-in-use":
      return "`heddle ls --state live` lists that work.";
    default:
      return error.problem.field === "queue" ? "`heddle queue ls` shows the queues." : undefined;
  }
}

/** Of the things that people name, and so misspell. */
async function namesOf(kind: Missing["kind"]): Promise<string[]> {
  const signal = AbortSignal.timeout(LOOK_UP_MS);
  if (kind === "node") return (await firstOf(connect().nodes({}, signal))).shown.map(({ name }) => name);
  return kind === "tenant" ? (await connect().listQueues(signal)).items.map(({ tenant }) => tenant) : [];
}
