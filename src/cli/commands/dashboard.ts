import type { Command } from "commander";
import { connect, dashboardLink, findCredentials, identify, isRoot } from "../connect.ts";
import { type Credentials, load, save } from "../saved.ts";
import { type Format, note, show } from "../terminal.ts";

const STAND_IN = "heddle dashboard";

export function addDashboardCommand(program: Command): void {
  program.command("dashboard").description("print a link that opens the dashboard, signed in").action(dashboard);
}

async function dashboard(flags: Format): Promise<void> {
  const credentials = findCredentials();
  const heddle = connect(credentials);
  // A link that does not work is better refused here, where the cause can be named.
  const identity = await heddle.whoami();
  // Links end up in browsers' histories, and a deployment's secret cannot be revoked.
  const isSecret = isRoot(identity) && !(await heddle.getCluster()).local;
  const link = dashboardLink({ ...credentials, token: isSecret ? await standInFor(credentials) : credentials.token });
  show(flags, { link }, () => [link]);
  const held = isSecret ? `the admin token named "${STAND_IN}"` : `your ${identity.role} token`;
  if (!flags.json) note(`The link holds ${held}, so do not share it.`);
}

/** The same admin token each time, for as long as it works. */
async function standInFor(root: Required<Credentials>): Promise<string> {
  const key = `${root.url} ${root.cluster}`;
  const kept = load("links")?.[key];
  if (kept !== undefined && (await identify({ ...root, token: kept })) !== undefined) return kept;
  const { token } = await connect(root).createToken({ role: "admin", name: STAND_IN });
  save("links", { ...load("links"), [key]: token });
  return token;
}
