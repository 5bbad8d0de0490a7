import { type Refusal, refuse } from "../../protocol/problems.ts";
import type { Config } from "../../protocol/schemas/config.ts";
import type { Tenants } from "../../protocol/schemas/nodes.ts";
import type { Cluster } from "./state.ts";

/** Every cluster has this tenant, whether or not its configuration lists it. */
export const DEFAULT_TENANT = "default";

export function hasTenant(config: Config, name: string): boolean {
  return name === DEFAULT_TENANT || Object.hasOwn(config.tenants, name);
}

export function checkTenant({ config }: Cluster, name: string, field: string): Refusal | undefined {
  if (hasTenant(config, name)) return undefined;
  return refuse("invalid-request", `${field}: there is no tenant "${name}"; add it to the configuration first`, field);
}

export function checkTenants(cluster: Cluster, tenants: Tenants): Refusal | undefined {
  if (tenants === "*") return undefined;
  return tenants.map((name, i) => checkTenant(cluster, name, `tenants[${i}]`)).find((refusal) => refusal !== undefined);
}
