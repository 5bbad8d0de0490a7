/** The token that `install` leaves on the machine, which must be able to do no more than enrol. */
import { hostname } from "node:os";
import { parseEnv } from "node:util";
import { connect, identify } from "../connect.ts";
import { readTrimmed } from "../private-file.ts";
import type { Credentials } from "../saved.ts";
import { note } from "../terminal.ts";
import type { Joining } from "./enrolled.ts";

/** What an earlier `install` left. */
export function readEnvironment(path: string): Credentials | undefined {
  const { HEDDLE_URL: url, HEDDLE_TOKEN: token, HEDDLE_CLUSTER: cluster } = parseEnv(readTrimmed(path) ?? "");
  return url === undefined || token === undefined ? undefined : { url, token, cluster };
}

/** `kept` is from an earlier `install`. Without `tenants`, it is for all that the given token allows. */
export async function joinToken(joining: Joining, kept: string | undefined, tenants?: string[]): Promise<string> {
  const { url, cluster, token: own = kept } = joining;
  if (own === undefined) throw new Error(`No token for ${url}. Set HEDDLE_TOKEN to a join or admin token.`);
  const given = { url, cluster, token: own };
  const heddle = connect(given);
  const { role, tenants: allowed = "*" } = await heddle.whoami();
  if (role === "join") {
    const barred = tenants?.find((name) => allowed !== "*" && !allowed.includes(name));
    if (barred !== undefined) throw new Error(`The join token is for ${listed(allowed)}, and not for ${barred}.`);
    return given.token;
  }
  if (role !== "admin") throw new Error(`Joining takes a join or admin token, and this one is a ${role} token.`);

  if (kept !== undefined) {
    const identity = await identify({ ...given, token: kept });
    if (identity?.role === "join" && listed(identity.tenants) === listed(tenants)) return kept;
  }
  const { id, token } = await heddle.createToken({
    role: "join",
    name: `agent on ${hostname()}`,
    tenants: tenants ?? "*",
  });
  note(`Made the join token ${id} for this machine, so that the admin's is not kept on it.`);
  return token;
}

function listed(tenants: string[] | "*" = "*"): string {
  return [tenants].flat().sort().join(", ");
}
