import type { Heddle } from "../client/index.ts";
import { AdvisedError } from "./advice.ts";
import { didYouMean } from "./help/spelling.ts";

/** A misspelt filter must not pass for an idle tenant or queue. */
export async function refuseUnknownQueue(
  heddle: Heddle,
  { tenant, queue }: { tenant?: string; queue?: string },
): Promise<void> {
  if (tenant === undefined && queue === undefined) return;
  const { items } = await heddle.listQueues();
  const check = (what: string, typed: string | undefined, known: string[]): void => {
    if (typed === undefined || known.includes(typed)) return;
    const step = didYouMean(typed, known) ?? "`heddle queue ls` lists them.";
    throw new AdvisedError(`there is no ${what} ${JSON.stringify(typed)}`, step);
  };
  const tenants = items.map((item) => item.tenant);
  check("tenant", tenant, tenants);
  const own = items.filter((item) => (tenant ?? item.tenant) === item.tenant);
  // A tenant without queues is its own `default`.
  const paths = own.flatMap(({ path, parent, leaf }) =>
    parent ? path.slice(path.indexOf("/") + 1) : leaf ? "default" : [],
  );
  // The server reads a path with any separators, and with or without its tenant.
  const namesIn = (path = ""): string => String(path.match(/[\w-]+/g));
  const spellings = [...paths, ...own.map(({ path }) => path)].map(namesIn);
  if (!spellings.includes(namesIn(queue))) check("queue", queue, paths);
}
