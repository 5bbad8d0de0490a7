/** How two configurations differ. Values are compared as the scheduler reads them, and shown as they were written. */
import { Config, type ConfigDocument } from "../protocol/schemas/config.ts";

export type ConfigChange =
  | { path: string; change: "added" | "removed" }
  /** A side that is absent was not written, so its default holds. */
  | { path: string; change: "changed"; from?: unknown; to?: unknown };

interface Side {
  read: unknown;
  written: unknown;
}

const WRITTEN_NAMES: Record<string, string> = { cpuMillis: "cpu", memoryMiB: "memory" };

export function configChanges(before: ConfigDocument, after: ConfigDocument): ConfigChange[] {
  return [...compare([], sideOf(before), sideOf(after))];
}

export function describeChange(change: ConfigChange): string {
  if (change.change !== "changed") return `${change.change === "added" ? "+" : "-"} ${change.path}`;
  const { path, from, to } = change;
  if (from === undefined) return `+ ${path}: ${to}`;
  return to === undefined ? `- ${path}: ${from}` : `~ ${path}: ${from} -> ${to}`;
}

function sideOf(document: ConfigDocument): Side {
  // This tenant exists whether or not it is written.
  const written = { ...document, tenants: { default: {}, ...document.tenants } };
  return { read: Config.parse(written), written };
}

function* compare(path: string[], before: Side, after: Side): Generator<ConfigChange, undefined> {
  if (before.read === after.read) return;
  const at = path.join(".");
  if (typeof (before.read ?? after.read) !== "object") {
    const [from, to] = [before.written ?? undefined, after.written ?? undefined];
    if ((from ?? to) !== undefined) yield { path: at, change: "changed", from, to };
    return;
  }
  if (isQueue(path) && after.read === undefined) {
    yield { path: at, change: "removed" };
    return;
  }
  if (isQueue(path) && before.read === undefined) yield { path: at, change: "added" };
  const isAmounts = isQueue(path.slice(0, -1)) && path.at(-1) !== "queues";
  for (const key of Object.keys({ ...Object(before.read), ...Object(after.read) })) {
    const name = (isAmounts && WRITTEN_NAMES[key]) || key;
    const below = ({ read, written }: Side): Side => ({ read: own(read, key), written: own(written, name) });
    yield* compare([...path, name], below(before), below(after));
  }
}

function isQueue(path: string[]): boolean {
  return path.length % 2 === 0 && path.at(-2) === (path.length === 2 ? "tenants" : "queues");
}

/** Users choose the names, so one such as `constructor` must not find what every object inherits. */
function own(section: unknown, key: string): unknown {
  return Object.getOwnPropertyDescriptor(Object(section), key)?.value;
}
