/** A batch log in the Standard Workload Format: a job a line, as numbers, where -1 is unknown and `;` starts a comment. */
import { quoted, readLines } from "../lines.ts";

const FIELDS = { submit: 2, run: 4, allocated: 5, processors: 8, requested: 9 } as const;
const TEN_YEARS_S = 10 * 365 * 86_400;
const NUMBER = /^-?\d+(\.\d+)?$/;

export interface Job {
  readonly submitMs: number;
  /** At most `requestedMs`. */
  readonly runMs: number;
  readonly requestedMs: number | undefined;
  readonly processors: number;
}

export interface Log {
  /** In order of submission, the first at 0. */
  readonly jobs: readonly Job[];
  /** Rows of jobs that never ran. */
  readonly dropped: number;
  /** The machine's, if the header says. */
  readonly processors: number | undefined;
}

export async function readLog(file: string): Promise<Log> {
  const lines = await readLines(file);
  const rows = lines.flatMap((line, i) => {
    const text = line.replace(/;.*/, "").trim();
    return text === "" ? [] : [jobOf(text.split(/\s+/), `${file}:${i + 1}`)];
  });
  const jobs = rows.filter((job) => job !== undefined).sort((a, b) => a.submitMs - b.submitMs);
  const [first] = jobs;
  if (first === undefined) throw new Error(`${file} has no job that ran`);
  const stated = lines
    .values()
    .flatMap((line) => /^\s*;\s*MaxProcs\s*:\s*(\d{1,10})(?!\d)/i.exec(line)?.slice(1) ?? []);
  return {
    jobs: jobs.map((job) => ({ ...job, submitMs: job.submitMs - first.submitMs })),
    dropped: rows.length - jobs.length,
    processors: Number(stated.next().value) || undefined,
  };
}

function jobOf(cells: string[], place: string): Job | undefined {
  if (cells.length < FIELDS.requested)
    throw new Error(`${place}: it has ${cells.length} of a job's 18 fields, which spaces or tabs must separate`);
  const read = (name: keyof typeof FIELDS, most: number): number => {
    const text = cells[FIELDS[name] - 1] as string;
    if (NUMBER.test(text) && Number(text) >= -1 && Number(text) <= most) return Number(text);
    throw new Error(
      `${place}: field ${FIELDS[name]} is ${quoted(text)}; write a number up to ${most}, or -1 if unknown`,
    );
  };
  const [submit, run, requested] = [
    read("submit", 10 * TEN_YEARS_S),
    read("run", TEN_YEARS_S),
    read("requested", TEN_YEARS_S),
  ];
  const processors = [read("processors", 1e9), read("allocated", 1e9)].find((count) => count > 0);
  if (run <= 0 || processors === undefined) return undefined;
  if (submit < 0) throw new Error(`${place}: the job ran, but its submit time is unknown`);
  if (!Number.isInteger(processors)) throw new Error(`${place}: ${processors} is not a whole number of processors`);
  const requestedMs = requested > 0 ? Math.ceil(requested * 1000) : undefined;
  const runMs = Math.min(Math.ceil(run * 1000), requestedMs ?? Infinity);
  return { submitMs: Math.round(submit * 1000), runMs, requestedMs, processors };
}
