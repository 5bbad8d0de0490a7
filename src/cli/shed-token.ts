/** Work that runs as the agent's own user can read the agent's environment and memory, and so the token that enrolled it. */
import { environment } from "./connect.ts";

/**
 * Nothing if there is no need. Otherwise a function that starts this command again as the same process, without the
 * token. Deleting the variable would not do, as the system shows the environment that a program was started with.
 */
export function tokenShedder({ url, cluster }: { url: string; cluster: string }): (() => void) | undefined {
  const secrets = [environment("HEDDLE_TOKEN"), environment("HEDDLE_SECRET")].filter((text) => text !== undefined);
  if (process.getuid?.() === 0 || secrets.length === 0) return undefined;
  const harmless = Object.entries(process.env).filter(([, value]) => !secrets.some((text) => value?.includes(text)));
  const env = { ...Object.fromEntries(harmless), HEDDLE_URL: url, HEDDLE_CLUSTER: cluster };
  return () => {
    if (process.execve === undefined) throw new Error("This Node cannot drop the token. Run the agent as root.");
    process.execve(process.execPath, [process.execPath, ...process.execArgv, ...process.argv.slice(1)], env);
  };
}
