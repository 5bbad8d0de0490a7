/**
 * Runs `test/cgroup` in a guest kernel that has cgroup v2, so that the host's cgroups are neither needed nor touched.
 * Its arguments go to vitest. With `--bench`, it runs the benchmark there instead.
 */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { killIfAlive } from "../../test/support/processes.ts";

const PACKAGES = {
  "linux.uml": "user-mode-linux",
  "mkfs.ext4": "e2fsprogs",
  ip: "iproute2",
  ps: "procps",
  taskset: "util-linux",
};
const PATH = `${process.env.PATH}:/usr/sbin:/sbin`;
const TIMEOUT_MS = 40 * 60_000;
const MiB = 1024 * 1024;
/** In /proc/PID/stat, counted from the end of the name. */
const CPU_FIELD = 37;
const IS_BENCH = process.argv[2] === "--bench";

function checkPrograms(): void {
  const isMissing = (program: string): boolean =>
    spawnSync("sh", ["-c", 'command -v "$0"', program], { env: { PATH } }).status !== 0;
  const missing = Object.entries(PACKAGES).flatMap(([program, name]) => (isMissing(program) ? [name] : []));
  if (missing.length === 0) return;
  throw new Error(
    `These tests boot a Linux kernel of their own. On Debian or Ubuntu: apt-get install ${missing.join(" ")}`,
  );
}

function prepare(exchange: string): void {
  const quoted = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;
  const vitest = [
    ...[process.execPath, "node_modules/vitest/vitest.mjs", "run"],
    ...["--config", "scripts/cgroup/vitest.config.ts", "--configLoader", "native", ...process.argv.slice(2)],
  ];
  const words = IS_BENCH ? [process.execPath, fileURLToPath(new URL("bench.ts", import.meta.url))] : vitest;
  const command = `cd ${quoted(process.cwd())} && ${words.map(quoted).join(" ")}\necho $? > /dev/exchange/status\n`;
  const needed = [process.cwd(), fs.realpathSync("node_modules"), dirname(dirname(process.execPath))];
  const underTmp = needed.filter((folder) => folder.startsWith("/tmp/"));
  fs.writeFileSync(join(exchange, "command"), `export HEDDLE_TEST_GUEST=1 HOME=/tmp NO_COLOR=1\n${command}`);
  fs.writeFileSync(join(exchange, "keep"), underTmp.map((folder) => `${folder}\n`).join(""));
  // The kernel's command line has no room for a space, which the project's path may have.
  fs.copyFileSync(new URL("init", import.meta.url), join(exchange, "init"));
  for (const [disk, sizeMiB] of Object.entries({ disk: 2048, swap: 128, spare: 16 })) {
    fs.writeFileSync(join(exchange, disk), "");
    fs.truncateSync(join(exchange, disk), sizeMiB * MiB);
  }
}

/** Each page fault in the guest passes between two host processes, which is several times quicker on one CPU. */
function currentCpu(): string {
  const stat = fs.readFileSync("/proc/self/stat", "utf8");
  return stat.slice(stat.lastIndexOf(")")).split(" ")[CPU_FIELD] ?? "0";
}

async function boot(exchange: string): Promise<void> {
  const args = [
    ...["mem=2G", "root=/dev/root", "rootfstype=hostfs", "rootflags=/", "ro", "quiet", "con=null", "con0=null,fd:1"],
    ...[`ubd0=${exchange}/disk`, `ubd1=${exchange}/swap`, `ubd2=${exchange}/spare`, `uml_dir=${exchange}`],
    ...[`init=${exchange}/init`, `exchange=${exchange}`],
  ];
  // The guest is many host processes, and signals its whole process group as it ends.
  const guest = spawn("taskset", ["--cpu-list", currentCpu(), "linux.uml", ...args], {
    env: { PATH, HOME: exchange },
    detached: true,
    stdio: ["ignore", "pipe", "inherit"],
  });
  guest.stdout.pipe(process.stdout);
  const end = (): void => void (guest.pid && killIfAlive(-guest.pid));
  const timer = setTimeout(end, TIMEOUT_MS);
  process.once("SIGINT", end).once("SIGTERM", end);
  // A process that a failed test left spinning can outlive the guest, and would keep its output open.
  guest.once("exit", end);
  await once(guest, "close");
  clearTimeout(timer);
}

function checkResult(exchange: string): void {
  const read = (name: string): string => fs.readFileSync(join(exchange, name), "utf8");
  if (!fs.existsSync(join(exchange, "status"))) throw new Error("The guest ended before its tests did.");
  if (read("status").trim() !== "0") throw new Error(`The ${IS_BENCH ? "benchmark" : "tests"} in the guest failed.`);
  if (!IS_BENCH && JSON.parse(read("report.json")).numPassedTests === 0) throw new Error("No test ran in the guest.");
}

const exchange = fs.mkdtempSync(join(tmpdir(), "heddle-guest-"));
try {
  checkPrograms();
  prepare(exchange);
  await boot(exchange);
  checkResult(exchange);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
} finally {
  fs.rmSync(exchange, { recursive: true });
}
