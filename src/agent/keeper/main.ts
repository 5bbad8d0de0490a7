/** The keeper's process. It serves one agent at a time, and exits when there is neither an agent nor a container. */
import { once } from "node:events";
import { closeSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { ifPresent, type Layout, layoutOf } from "../data-directory.ts";
import type { Changes } from "../driver.ts";
import { DirectoryInUse, lockDirectory } from "../lock.ts";
import { Keeper } from "./keeper.ts";
import { EXIT_DUPLICATE, receive, SOCKET_NAME, send } from "./messages.ts";
import { ProcTable } from "./proc-table.ts";
import { PsTable } from "./ps-table.ts";

/** How long the agent that started this process has to connect. */
const FIRST_AGENT_MS = 5000;
const EXIT_CHECK_MS = 50;
/** An agent this far behind is hung. It gets everything anew when it connects again. */
const BACKLOG_BYTES = 8 * 1024 * 1024;
const O_CLOEXEC = 0o2000000;

/**
 * Whatever the agent's own parent left open would pass on to every tenant. All that Node opens is closed by an exec,
 * and on macOS so is the rest.
 */
function closeInheritedFiles(): void {
  for (const fd of readdirSync("/proc/self/fd").map(Number)) {
    const flags = ifPresent(() => readFileSync(`/proc/self/fdinfo/${fd}`, "utf8"))?.match(/^flags:\s*(\d+)/m)?.[1];
    if (fd > 2 && flags !== undefined && (Number.parseInt(flags, 8) & O_CLOEXEC) === 0) closeSync(fd);
  }
}

async function serve(layout: Layout): Promise<void> {
  if (process.platform === "linux") closeInheritedFiles();
  await lockDirectory(layout.keeper);
  let agent: Socket | undefined;
  let exitTimer: NodeJS.Timeout | undefined;
  const keeper = new Keeper(layout, process.platform === "linux" ? new ProcTable() : new PsTable(), (update) => {
    if (agent === undefined) return;
    if (agent.writableLength > BACKLOG_BYTES) agent.destroy();
    else send(agent, update);
  });

  function exitWhenIdle(): void {
    const mustStay = keeper.hasContainers || (!keeper.isSaved && existsSync(layout.keeper));
    if (!mustStay && !keeper.isTidying) {
      keeper.close();
      process.exit(0);
    }
    // Otherwise the socket stays open until this process is gone, so that the agent can wait for that.
    if (mustStay) agent?.destroy();
    clearTimeout(exitTimer);
    exitTimer = setTimeout(exitWhenIdle, EXIT_CHECK_MS);
  }

  const server = createServer({ allowHalfOpen: true }, (socket) => {
    // What an earlier agent sent and was not yet read is dropped, so that the greeting is the whole truth.
    agent?.destroy();
    agent = socket;
    clearTimeout(exitTimer);
    receive<Changes>(socket, (changes) => keeper.apply(changes));
    socket.on("end", exitWhenIdle).on("close", () => {
      if (agent !== socket) return;
      agent = undefined;
      exitWhenIdle();
    });
    send(socket, keeper.greeting());
  });

  // A socket's path may have about 100 bytes. A relative one always fits.
  process.chdir(layout.keeper);
  rmSync(SOCKET_NAME, { force: true });
  server.listen(SOCKET_NAME);
  process.chdir("/");
  exitTimer = setTimeout(exitWhenIdle, FIRST_AGENT_MS);
  await once(server, "listening");
}

try {
  await serve(layoutOf(process.argv.at(-1) ?? ""));
} catch (error) {
  if (error instanceof DirectoryInUse) process.exit(EXIT_DUPLICATE);
  console.error((error as Error).message);
  process.exit(1);
}
