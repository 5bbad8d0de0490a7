import { type App, type Heddle, isRefused, type Resources } from "../../client/index.ts";
import { fits } from "../../protocol/resources.ts";
import { formatResources } from "../../protocol/units.ts";

/** Why an application that has no container is waiting, as far as the caller's token may see. */
export async function whyWaiting(heddle: Heddle, app: App): Promise<string | undefined> {
  const ask = app.asks.find(({ waiting }) => waiting > 0);
  if (ask === undefined || app.asks.some(({ live }) => live > 0)) return undefined;
  const need = ask.resources;
  const { nodes, capacity } = await heddle.getCluster();
  const because = (reason: string): string => `${app.id} is waiting for ${formatResources(need)}: ${reason}`;
  if (nodes.ready === 0) return because("no node is ready. Add one with `heddle agent`.");
  if (!fits(need, capacity)) return because(`the whole cluster has only ${formatResources(capacity)}.`);
  if (await isTooLargeForEveryNode(heddle, app.tenant, need)) {
    return because(`no ready node that serves ${app.tenant} is that large. See \`heddle node ls\`.`);
  }
  return because(`no node has that much free${ask.restart === "always" ? ", or it is pausing before a restart" : ""}.`);
}

async function isTooLargeForEveryNode(heddle: Heddle, tenant: string, need: Resources): Promise<boolean> {
  try {
    for await (const node of heddle.nodes({ state: "ready" })) {
      if ((node.tenants === "*" || node.tenants.includes(tenant)) && fits(need, node.capacity)) return false;
    }
    return true;
  } catch (error) {
    if (isRefused(error, "forbidden")) return false;
    throw error;
  }
}
