import type { Command } from "commander";
import { connect, dashboardLink, findCredentials } from "../connect.ts";
import { type Format, note, show } from "../terminal.ts";

export function addDashboardCommand(program: Command): void {
  program.command("dashboard").description("print a link that opens the dashboard, signed in").action(dashboard);
}

async function dashboard(flags: Format): Promise<void> {
  const credentials = findCredentials();
  // A link that does not work is better refused here, where the cause can be named.
  const { role } = await connect(credentials).whoami();
  const link = dashboardLink(credentials);
  show(flags, { link }, () => [link]);
  if (!flags.json) note(`The link holds your ${role} token, so do not share it.`);
}
