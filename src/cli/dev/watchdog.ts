import { type ChildProcess, spawn } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { basename } from "node:path";

/**
 * Ties every workerd that Miniflare starts to this process. One that outlived a SIGKILL would keep the port and go on
 * writing to the database. Miniflare does not give out its child, but Node announces each one.
 */
export function guardRuntimes(onExit: () => void): void {
  subscribe("child_process", (message) => {
    const child = (message as { process: ChildProcess }).process;
    child.once("spawn", () => {
      if (!basename(child.spawnfile).startsWith("workerd")) return;
      // The pipe closes when this process dies, however it dies. A line says that the id is no longer the runtime's.
      const watchdog = spawn("/bin/sh", ["-c", 'read -r _ || kill -KILL "$1"', "heddle-watchdog", String(child.pid)], {
        detached: true,
        stdio: ["pipe", "ignore", "ignore"],
      });
      watchdog.stdin.on("error", () => undefined);
      child.once("exit", () => {
        watchdog.stdin.end("\n");
        onExit();
      });
    });
  });
}
