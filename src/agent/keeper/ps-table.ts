/** The process table of macOS, which has no /proc. */
import { execFileSync } from "node:child_process";
import { cpus } from "node:os";
import { MARKER, type MachineCounters, type ProcessInfo, type ProcessTable } from "./process-table.ts";

interface Row extends ProcessInfo {
  uid: number;
  isRunnable: boolean;
  memoryBytes: number;
}

export class PsTable implements ProcessTable {
  readonly #showEnvironment: string;
  #rows = new Map<number, Row>();
  #environments: string | undefined;

  /** Each system's `ps` has its own flag for showing environments. */
  constructor(showEnvironment = "-E") {
    this.#showEnvironment = showEnvironment;
  }

  list(): number[] {
    const lines = run("ps", "-A", "-o", "pid=,ppid=,pgid=,uid=,state=,rss=,time=,lstart=").trim().split("\n");
    this.#rows = new Map(lines.flatMap(parseRow).map((row) => [row.pid, row]));
    this.#environments = undefined;
    return [...this.#rows.keys()];
  }

  info(pid: number): ProcessInfo | undefined {
    return this.#rows.get(pid);
  }

  isRunnable(pid: number): boolean {
    return this.#rows.get(pid)?.isRunnable ?? false;
  }

  uid(pid: number): number | undefined {
    return this.#rows.get(pid)?.uid;
  }

  marker(pid: number): { dir?: string } {
    this.#environments ??= run("ps", "-A", "-ww", this.#showEnvironment, "-o", "pid=,command=");
    const pattern = new RegExp(`^ *${pid} .* ${MARKER}=(.*?)(?: \\w+=|$)`, "m");
    return { dir: pattern.exec(this.#environments)?.[1] };
  }

  memoryBytes(pid: number): number {
    return this.#rows.get(pid)?.memoryBytes ?? 0;
  }

  /** `ps` does not tell which pages are shared. */
  memoryShareBytes(pid: number): number {
    return this.memoryBytes(pid);
  }

  machine(): MachineCounters {
    const report = run("vm_stat");
    const pageBytes = Number(/page size of (\d+)/.exec(report)?.[1]);
    const counts = [...report.matchAll(/^(?:Anonymous pages|Pages wired down|Pages occupied by compressor): +(\d+)/gm)];
    return {
      cpuMs: cpus().reduce((total, { times }) => total + times.user + times.nice + times.sys + times.irq, 0),
      memoryBytes: counts.reduce((total, [, pages]) => total + Number(pages) * pageBytes, 0),
    };
  }
}

function run(program: string, ...args: string[]): string {
  const env = { PATH: "/bin:/usr/bin", TZ: "UTC" };
  return execFileSync(program, args, { env, encoding: "utf8", maxBuffer: Number.POSITIVE_INFINITY });
}

function parseRow(line: string): Row[] {
  const [pid, parent, group, uid, state = "", kibibytes, time = "", ...started] = line.trim().split(/ +/);
  if (state.startsWith("Z")) return [];
  const cpuSeconds = time.split(":").reduce((total, part) => total * 60 + Number(part), 0);
  return [
    {
      pid: Number(pid),
      // A date, so it differs from one boot to the next.
      birth: started.join(" "),
      parent: Number(parent),
      group: Number(group),
      // `ps` does not give the session, but a container's leader also leads a process group.
      session: Number(group),
      uid: Number(uid),
      isRunnable: state.startsWith("R"),
      cpuMs: cpuSeconds * 1000,
      memoryBytes: Number(kibibytes) * 1024,
    },
  ];
}
