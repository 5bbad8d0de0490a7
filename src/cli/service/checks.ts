/** What would make the service's agent fail at every start. It is found before a working unit is replaced. */
import { layoutOf } from "../../agent/data-directory.ts";
import { checkMove, checkTerms, nameFor, readEnrolment } from "../../agent/enrolment.ts";
import { Journal } from "../../agent/keeper/journal.ts";
import { isRefused } from "../../client/index.ts";
import { Enrolment } from "../../protocol/schemas/nodes.ts";
import { type AgentFlags, tenantsOf } from "../agent-flags.ts";
import { connect } from "../connect.ts";
import { resourcesOf } from "../resource-flags.ts";
import type { Joining } from "./enrolled.ts";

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

/** Whether the machine is a node of that cluster already. */
export async function checkEnrolment(flags: AgentFlags, dataDir: string, joining: Joining): Promise<boolean> {
  const { url, cluster } = joining;
  const layout = layoutOf(dataDir);
  const stored = readEnrolment(layout.enrolment);
  if (stored === undefined) return false;
  const name = nameFor(stored, { name: flags.name, cluster, dataDir });
  if (stored.node === undefined) return false;
  try {
    await connect({ url, cluster, token: stored.node.token }).getNode(name);
  } catch (error) {
    if (!isRefused(error, "unauthenticated", "node-removed", "not-found")) throw error;
    // The agent will enrol afresh, on any terms. A removal has ended its work already.
    if (error.code !== "node-removed") checkMove(stored, joining, new Journal(layout.journal).records.size);
    return false;
  }
  checkTerms(stored.node.request, { tenants: tenantsOf(flags), transient: flags.transient }, false);
  return true;
}
