import { layoutOf } from "../../agent/data-directory.ts";
import { readEnrolment } from "../../agent/enrolment.ts";
import type { Credentials } from "../saved.ts";

/** The node that an agent has enrolled from this data directory, with its own token. */
export function enrolledIn(dataDir: string): (Credentials & { name: string }) | undefined {
  const { url, cluster, node } = readEnrolment(layoutOf(dataDir).enrolment) ?? {};
  return url === undefined || node === undefined
    ? undefined
    : { url, cluster, token: node.token, name: node.request.name };
}
