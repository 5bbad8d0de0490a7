/** The text of the agent's systemd unit, and of the file that keeps its token out of the unit and out of `ps`. */
import type { Credentials } from "../saved.ts";

export const SERVICE = "heddle-agent";
export const PATHS = {
  unit: `/etc/systemd/system/${SERVICE}.service`,
  environment: "/etc/heddle/agent.env",
  program: "/usr/local/lib/heddle/heddle-agent.mjs",
};

/** The exit code of an agent whose node was removed or taken over. A restart would undo what someone meant. */
export const EXIT_DISMISSED = 3;

/** The first systemd that has `DelegateSubgroup`. */
const SUBGROUPS_SINCE = 254;
const DELEGATION = ["Delegate=yes", "TasksMax=infinity"];

export interface UnitOptions {
  /** The absolute path of Node. */
  node: string;
  /** The agent's flags. */
  args: string[];
  systemd: number;
}

export function unitText({ node, args, systemd }: UnitOptions): string {
  const hasSubgroups = systemd >= SUBGROUPS_SINCE;
  const scope = ["systemd-run", "--scope", "--quiet", "--collect", ...DELEGATION.map((line) => `--property=${line}`)];
  const delegation = hasSubgroups
    ? [...DELEGATION, `DelegateSubgroup=${SERVICE}`, "OOMPolicy=continue"]
    : [
        `# Before version ${SUBGROUPS_SINCE}, a unit whose cgroup has containers cannot restart. So each start gets a scope.`,
      ];
  return lines([
    "# Written by `heddle agent install`, which replaces it. Keep changes in `systemctl edit heddle-agent`.",
    "[Unit]",
    "Description=Heddle agent",
    "Wants=network-online.target",
    "After=network-online.target",
    "StartLimitIntervalSec=0",
    "",
    "[Service]",
    `EnvironmentFile=${PATHS.environment}`,
    ...delegation,
    `ExecStart=${commandLine([...(hasSubgroups ? [] : scope), node, PATHS.program, ...args])}`,
    "# Containers outlive a restart of the agent.",
    "KillMode=process",
    "Restart=on-failure",
    "RestartSec=5",
    `RestartPreventExitStatus=${EXIT_DISMISSED}`,
    `SyslogIdentifier=${SERVICE}`,
    "",
    "[Install]",
    "WantedBy=multi-user.target",
  ]);
}

export function environmentText({ url, token, cluster }: Required<Credentials>): string {
  const variables = Object.entries({ HEDDLE_URL: url, HEDDLE_TOKEN: token, HEDDLE_CLUSTER: cluster });
  return lines(variables.map(([name, value]) => `${name}="${value.replace(/["\\`$]/g, "\\$&")}"`));
}

/** By the rules of systemd.service(5): `%` starts a specifier anywhere, and `$` a variable anywhere but in the program. */
function commandLine([program = "", ...args]: string[]): string {
  return [program, ...args.map((arg) => arg.replaceAll("$", () => "$$"))].map(quoted).join(" ");
}

function quoted(word: string): string {
  if (/^[\w./:=,+-]+$/.test(word)) return word;
  // Every escape that JSON writes is one that systemd reads.
  return JSON.stringify(word).replaceAll("%", "%%");
}

function lines(texts: string[]): string {
  return `${texts.join("\n")}\n`;
}
