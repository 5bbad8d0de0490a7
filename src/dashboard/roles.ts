/** What each role is shown. The server decides what it may do; a test holds this table equal to the routes' roles. */
import type { RouteName } from "../protocol/routes.ts";
import type { Identity } from "../protocol/schemas/tokens.ts";

export const ROLES = {
  listQueues: ["admin", "viewer", "tenant"],
  listNodes: ["admin", "viewer"],
  listApps: ["admin", "tenant"],
  resizeNode: ["admin"],
} satisfies Partial<Record<RouteName, Identity["role"][]>>;

export function may({ role }: Identity, route: keyof typeof ROLES): boolean {
  return ROLES[route].some((allowed) => allowed === role);
}
