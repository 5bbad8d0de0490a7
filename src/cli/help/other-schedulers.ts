/** What people type who come from Slurm, kubectl, Nomad, YARN or Docker, under what it is called here. */

const COMMANDS = {
  run: "srun exec salloc",
  submit: "sbatch qsub jar create apply",
  ls: "list ps get squeue sacct qstat job jobs pods app apps application applications",
  status: "describe inspect show info scontrol sstat alloc container containers",
  logs: "log tail output attach",
  explain: "why sprio",
  wait: "watch",
  cancel: "kill stop delete rm scancel qdel",
  resize: "scale update",
  renew: "extend",
  dev: "start up server",
  agent: "join worker",
  login: "auth signin",
  dashboard: "ui web open",
  "node ls": "nodes machines hosts sinfo top cluster",
  "node drain": "drain cordon decommission",
  "node undrain": "undrain uncordon",
  "queue ls": "queues tenant tenants partition partitions namespace namespaces sshare quota",
  "config get": "sacctmgr",
  "config apply": "apply",
  "token ls": "tokens acl",
  "--version": "version",
};

/** Under `node`, `queue`, `config`, `token` or `agent`. */
const SUBCOMMANDS = {
  ls: "list get ps show status info top",
  status: "describe inspect show info",
  drain: "cordon decommission disable",
  undrain: "uncordon resume enable",
  rm: "delete remove",
  resize: "scale update",
  create: "add new",
  revoke: "delete remove rm",
  get: "show view ls list",
  apply: "set edit put update",
  leave: "stop drain",
};

const FLAGS = {
  "--cpu": "-c --cpus --cpus-per-task --cores --vcores",
  "--memory": "-m --mem --ram",
  "--gpus": "-G --gres",
  "--count": "-n -a --array --ntasks --replicas --completions",
  "--max-running": "--parallelism",
  "--time": "-t --timeout --walltime --lease",
  "--queue": "-p -q --partition",
  "--tenant": "-A --account --namespace --user",
  "--name": "-J --job-name",
  "--env": "-e --export",
  "--cwd": "-D --chdir --workdir",
  "--label": "-l -C --constraint --selector",
  "--node": "-w --nodelist",
  "--avoid-node": "-x --exclude",
  "--retries": "--retry --backoff-limit",
  "--state": "--status",
  "--search": "--name --filter --grep",
  "--limit": "-n",
  "--all": "-a -A --all-namespaces",
  "--follow": "-w --watch",
  "--deadline": "--timeout --grace-period",
  "--json": "-o --output --format",
  "--version": "-v",
};

function namesFor(table: Record<string, string>): (typed: string) => string[] {
  return (typed) => Object.keys(table).filter((name) => table[name]?.split(" ").includes(typed));
}

export const commandsFor = namesFor(COMMANDS);
export const subcommandsFor = namesFor(SUBCOMMANDS);
export const flagsFor = namesFor(FLAGS);
