/** `heddle submit FILE`: the body of `POST /apps`, in which amounts may also be written in human units. */
import { Submission } from "../../protocol/schemas/apps.ts";
import { type Parsed, parseDuration } from "../../protocol/units.ts";
import type { Path, UserDocument } from "../document.ts";
import { isForever, parseLeaseLength } from "../lease-flags.ts";
import { parseSomeCpu, parseSomeMemory } from "../resource-flags.ts";

type Fields = Record<PropertyKey, unknown>;

/** The section, if any, and the name that a person writes, the API's field, and the reader between them. */
const HUMAN_FIELDS: [string | undefined, string, string, (written: string) => Parsed][] = [
  ["resources", "cpu", "cpuMillis", parseSomeCpu],
  ["resources", "memory", "memoryMiB", parseSomeMemory],
  ["launch", "stopGrace", "stopGraceMs", parseDuration],
  ["lease", "duration", "durationMs", parseLeaseLength],
  [undefined, "timeout", "timeoutMs", parseDuration],
];

export function readSubmission(document: UserDocument): Submission {
  const { asks, master } = fieldsOf(document.value);
  const works = (Array.isArray(asks) ? asks : []).map((ask, index): [unknown, Path] => [ask, ["asks", index]]);
  works.push([master, ["master"]]);
  for (const [work, path] of works) convert(document, work, path);
  document.conform(Submission);
  return document.check(Submission);
}

/** Rewrites one ask, or the master, in place. What has the wrong shape is left for the schema to name. */
function convert(document: UserDocument, work: unknown, path: Path): void {
  for (const name of ["resources", "placement", "lease"])
    if (fieldsOf(work)[name] === null) delete fieldsOf(work)[name];
  spellOutLease(document, fieldsOf(work), path);
  for (const [sectionName, human, wire, parse] of HUMAN_FIELDS) {
    const section = fieldsOf(sectionName === undefined ? work : fieldsOf(work)[sectionName]);
    if (!(human in section)) continue;
    const at = [...path, sectionName ?? [], human].flat();
    if (wire in section) throw document.fault(at, `give ${human} or ${wire}, not both`);
    section[wire] = readAmount(document, at, section[human], parse);
    delete section[human];
  }
}

/** `lease: 10m` is short for `lease: {duration: 10m}`. */
function spellOutLease(document: UserDocument, work: Fields, path: Path): void {
  const { lease } = work;
  if (lease === undefined) return;
  if (typeof lease === "string" && isForever(lease)) work.lease = "forever";
  else if (typeof lease !== "object")
    work.lease = { durationMs: readAmount(document, [...path, "lease"], lease, parseLeaseLength) };
  // The schema reports a fault anywhere in a lease as one of the whole, so it could neither mend nor name this.
  const fields = fieldsOf(lease);
  if (fields.onExpiry === undefined) return;
  fields.onExpiry = String(fields.onExpiry).trim().toLowerCase();
  if (fields.onExpiry !== "stop" && fields.onExpiry !== "demote")
    throw document.fault([...path, "lease", "onExpiry"], "write stop or demote");
}

function readAmount(document: UserDocument, at: Path, written: unknown, parse: (text: string) => Parsed): number {
  const { value, error } = parse(typeof written === "string" ? written : JSON.stringify(written));
  if (error !== undefined) throw document.fault(at, error);
  return value;
}

function fieldsOf(value: unknown): Fields {
  return typeof value === "object" && value !== null ? (value as Fields) : {};
}
