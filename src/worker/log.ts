/**
 * The Worker's log: one JSON object to a line, which Workers Logs indexes by field. A field is an id, a name or a
 * number. Requests and records are never passed whole, so a token or a launch has no way in.
 */
import type { Env } from "./env.ts";

export type Fields = Readonly<Record<string, string | number | undefined>>;

export type AuditEvent =
  | "config.changed"
  | `token.${"created" | "revoked"}`
  | `node.${"enrolled" | "resized" | "draining" | "undrained" | "lost" | "removed"}`;

function lineOf(level: string, event: string, fields: Fields): string {
  return JSON.stringify({ level, event, ...fields });
}

/** A call between objects has failed, and will be made again. */
export function logSetback(event: `${"delivery" | "report" | "visit"}.failed`, fields: Fields, error: unknown): void {
  console.warn(lineOf("warn", event, { ...fields, error: String(error) }));
}

/** A bug, or a failure of storage. */
export function logError(event: `${"request" | "step"}.failed`, fields: Fields, error: unknown): void {
  console.error(lineOf("error", event, { ...fields, error: String(error), stack: (error as Error)?.stack }));
}

/** What an operator may have to account for. A line waits until its commit is durable, so it never tells of what was undone. */
export class AuditTrail {
  readonly #isWanted: boolean;
  #lines: string[] = [];

  constructor({ HEDDLE_LOCAL }: Env) {
    // Under `heddle dev` the log is the terminal of the one person who did it all.
    this.#isWanted = HEDDLE_LOCAL !== "true";
  }

  add(event: AuditEvent, fields: Fields): void {
    if (this.#isWanted) this.#lines.push(lineOf("info", event, fields));
  }

  /** A write that never becomes durable resets the object, and its lines go with it. */
  onCommitted(storage: DurableObjectStorage): void {
    if (this.#lines.length === 0) return;
    const lines = this.#lines.splice(0);
    const print = (): void => {
      for (const line of lines) console.info(line);
    };
    storage.sync().then(print, () => undefined);
  }

  onRolledBack(): void {
    this.#lines = [];
  }
}
