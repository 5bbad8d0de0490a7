/**
 * What the agent and its keeper tell an operator. An entry is only ever words: no request, record or launch is passed
 * whole, so a token, an environment value or a launch's file has no way in.
 */

const LEVELS = {
  "driver.chosen": "info",
  "driver.unusable": "warn",
  "connection.made": "info",
  "connection.failed": "warn",
  "cluster.kept": "info",
  "heartbeat.refused": "warn",
  "node.removed": "warn",
  "logs.failed": "error",
  "journal.failed": "error",
  "cgroup.failed": "error",
  "cleanup.failed": "error",
} as const;

export interface LogEntry {
  event: keyof typeof LEVELS;
  /** It may quote the server. */
  message: string;
}

export type Log = (entry: LogEntry) => void;

/** One JSON object to a line of standard error. */
export function logAsJson({ event, message }: LogEntry): void {
  console.error(JSON.stringify({ time: new Date(), level: LEVELS[event], event, message }));
}
