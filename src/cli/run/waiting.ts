import { type App, type Heddle, isRefused, type Resources } from "../../client/index.ts";
import { fits } from "../../protocol/resources.ts";
import { formatResources } from "../../protocol/units.ts";

const NO_ROOM = "no node has that much free.";

/** Why an application that has no container is waiting, as far as the caller's token may see. */
export async function whyWaiting(heddle: Heddle, app: App): Promise<string | undefined> {
  const need = app.asks.find(({ waiting }) => waiting > 0)?.resources;
  if (need === undefined || app.asks.some(({ live }) => live > 0)) return undefined;
  const { nodes, capacity } = await heddle.getCluster();
  const because = (reason: string): string => `${app.id} is waiting for ${formatResources(need)}: ${reason}`;
  if (nodes.ready === 0) return because("no node is ready. Add one with `heddle agent`.");
  if (!fits(need, capacity)) return because(`the whole cluster has only ${formatResources(capacity)}.`);
  return because(await findObstacle(heddle, app.tenant, need));
}

async function findObstacle(heddle: Heddle, tenant: string, need: Resources): Promise<string> {
  try {
    for await (const node of heddle.nodes({ state: "ready" })) {
      if ((node.tenants === "*" || node.tenants.includes(tenant)) && fits(need, node.capacity)) return NO_ROOM;
    }
    return `no ready node that serves ${tenant} is that large. See \`heddle node ls\`.`;
  } catch (error) {
    if (isRefused(error, "forbidden")) return NO_ROOM;
    throw error;
  }
}
