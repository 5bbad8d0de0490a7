/** The token that `install` leaves on the machine, which must be able to do no more than enrol. */
import { hostname } from "node:os";
import { parseEnv } from "node:util";
import { connect, identify } from "../connect.ts";
import { readTrimmed } from "../private-file.ts";
import type { Credentials } from "../saved.ts";
import { note } from "../terminal.ts";

/** `environmentFile` may hold one from an earlier `install`. Without `tenants`, it is for all that `given` allows. */
export async function joinToken(
  given: Required<Credentials>,
  environmentFile: string,
  tenants?: string[],
): Promise<string> {
  const heddle = connect(given);
  const { role, tenants: allowed = "*" } = await heddle.whoami();
  if (role === "join") {
    const barred = tenants?.find((name) => allowed !== "*" && !allowed.includes(name));
    if (barred !== undefined) throw new Error(`The join token is for ${listed(allowed)}, and not for ${barred}.`);
    return given.token;
  }
  if (role !== "admin") throw new Error(`Joining takes a join or admin token, and this one is a ${role} token.`);

  const kept = keptToken(environmentFile, given.url);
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

/** The one that an earlier `install` left for this server. */
export function keptToken(environmentFile: string, url: string): string | undefined {
  const { HEDDLE_URL, HEDDLE_TOKEN } = parseEnv(readTrimmed(environmentFile) ?? "");
  return HEDDLE_URL === url ? HEDDLE_TOKEN : undefined;
}

function listed(tenants: string[] | "*" = "*"): string {
  return [tenants].flat().sort().join(", ");
}
