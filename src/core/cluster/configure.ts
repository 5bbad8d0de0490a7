/** A change of configuration applies at once and whole, or not at all. */
import { appId } from "../../protocol/ids.ts";
import { type Refusal, refuse } from "../../protocol/problems.ts";
import { Config, type ConfigDocument } from "../../protocol/schemas/config.ts";
import { watchApp } from "./attempts.ts";
import { watchUnstarted } from "./containers.ts";
import { watchNode } from "./nodes.ts";
import type { Cluster } from "./state.ts";
import { hasTenant } from "./tenants.ts";

/** `document` must have passed the schema. */
export function configure(cluster: Cluster, document: ConfigDocument): Refusal | undefined {
  const config = Config.parse(document);
  for (const { record } of cluster.apps.values()) {
    if (hasTenant(config, record.tenant)) continue;
    const detail = `tenant "${record.tenant}" cannot be removed while ${appId(record.id)} is live; cancel its work first`;
    return refuse("still-in-use", detail, `tenants.${record.tenant}`);
  }
  if (config.policy.unreachableAfter !== cluster.config.policy.unreachableAfter) {
    for (const id of cluster.nodes.keys()) cluster.undelivered.add(id);
  }
  cluster.config = config;
  cluster.settings.config = document;
  cluster.settings.configVersion += 1;
  cluster.changes.put("settings", "", cluster.settings);
  watchAll(cluster);
  return undefined;
}

/** Sets every timer that depends on the policy. */
export function watchAll(cluster: Cluster): void {
  watchUnstarted(cluster);
  for (const app of cluster.apps.values()) watchApp(cluster, app);
  for (const node of cluster.nodes.values()) watchNode(cluster, node);
}
