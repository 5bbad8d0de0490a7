import { layoutOf } from "../../agent/data-directory.ts";
import { readEnrolment } from "../../agent/enrolment.ts";
import type { Log } from "../../agent/log.ts";
import type { AgentOptions } from "../../agent/options.ts";
import { environment, findCredentials, lookForCredentials, serverUrl } from "../connect.ts";
import type { Credentials } from "../saved.ts";

/** The node that an agent has enrolled from this data directory, with its own token. */
export function enrolledIn(dataDir: string): (Credentials & { name: string }) | undefined {
  const { url, cluster, node } = readEnrolment(layoutOf(dataDir).enrolment) ?? {};
  return url === undefined || node === undefined
    ? undefined
    : { url, cluster, token: node.token, name: node.request.name };
}

export type Joining = Pick<AgentOptions, "url" | "cluster" | "token" | "isTokenSaved">;

/** A machine stays with the cluster that is `known` to it, whatever its user has signed in to since. Only HEDDLE_URL moves it. */
export function clusterToJoin(known: Credentials | undefined): Joining {
  if (known === undefined) return findCredentials();
  const url = serverUrl(environment("HEDDLE_URL") ?? known.url);
  const cluster = environment("HEDDLE_CLUSTER") ?? known.cluster ?? "default";
  const given = environment("HEDDLE_TOKEN");
  return { url, cluster, token: given ?? readableCredentials(url)?.token, isTokenSaved: given === undefined };
}

/** Someone who has signed in elsewhere may expect the agent to follow. */
export function noteOtherLogin(joined: string, log: Log): void {
  const { url = joined } = readableCredentials() ?? {};
  if (url === joined) return;
  const message = `This machine stays with ${joined}, where it enrolled. To move it, set HEDDLE_URL=${url}.`;
  log({ event: "cluster.kept", message });
}

/** A token is needed only to enrol again, so a login that cannot be read is no reason to stay away. */
function readableCredentials(url?: string): Credentials | undefined {
  try {
    return lookForCredentials(url);
  } catch {
    return undefined;
  }
}
