/** What would make the service's agent fail at every start. It is found before a working unit is replaced. */
import { layoutOf } from "../../agent/data-directory.ts";
import { checkMove, checkTerms, nameFor, readEnrolment } from "../../agent/enrolment.ts";
import { Journal } from "../../agent/keeper/journal.ts";
import { isRefused } from "../../client/index.ts";
import { Enrolment } from "../../protocol/schemas/nodes.ts";
import { type AgentFlags, tenantsOf } from "../agent-flags.ts";
import { connect } from "../connect.ts";
import { resourcesOf } from "../resource-flags.ts";
import type { Credentials } from "../saved.ts";

/** For the fields of an enrolment whose flag has another name. */
const FLAGS: Record<PropertyKey, string> = {
  labels: "label",
  tenants: "tenant",
  cpuMillis: "cpu",
  memoryMiB: "memory",
};

export function checkFlags(flags: AgentFlags): void {
  const { name = "detected", address, label: labels } = flags;
  const capacity = { cpuMillis: 1, memoryMiB: 1, ...JSON.parse(JSON.stringify(resourcesOf(flags))) };
  const [issue] =
    Enrolment.safeParse({ name, address, labels, capacity, tenants: tenantsOf(flags) }).error?.issues ?? [];
  if (issue === undefined) return;
  const field = issue.path[issue.path[0] === "capacity" ? 1 : 0] ?? "";
  const { message } = (issue.code === "invalid_key" && issue.issues[0]) || issue;
  throw new Error(`--${FLAGS[field] ?? String(field)}: ${message}`);
}

export async function checkEnrolment(
  flags: AgentFlags,
  dataDir: string,
  { url, cluster }: Required<Credentials>,
): Promise<void> {
  const stored = readEnrolment(layoutOf(dataDir).enrolment);
  if (stored === undefined) return;
  const name = nameFor(stored, { name: flags.name, cluster, dataDir });
  if (stored.node === undefined) return;
  try {
    await connect({ url, cluster, token: stored.node.token }).getNode(name);
  } catch (error) {
    if (!isRefused(error, "unauthenticated", "node-removed", "not-found")) throw error;
    // The agent will enrol afresh, on any terms.
    const records = [...new Journal(layoutOf(dataDir).journal).records.values()];
    return checkMove(stored, url, records.filter(({ state }) => state !== "finished").length);
  }
  checkTerms(stored.node.request, { tenants: tenantsOf(flags), transient: flags.transient }, false);
}
