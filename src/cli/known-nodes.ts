import { type Heddle, isRefused, type Submission } from "../client/index.ts";
import { didYouMean } from "./help/spelling.ts";
import { firstOf } from "./listing.ts";
import { note } from "./terminal.ts";

/** A node may be named before it joins, so this is no refusal. But a misspelt one would be waited for, or not avoided. */
export async function noteUnknownNodes(heddle: Heddle, { asks = [], master }: Submission): Promise<void> {
  const named = [...asks, master].flatMap((work) => {
    const { nodes = [], preferNodes = [], avoidNodes = [] } = work?.placement ?? {};
    return [...nodes, ...preferNodes, ...avoidNodes];
  });
  if (named.length === 0) return;
  try {
    const known = (await firstOf(heddle.nodes())).shown.map(({ name }) => name);
    const [unknown, ...others] = new Set(named).difference(new Set(known));
    if (unknown === undefined) return;
    const more = others.length === 0 ? "" : `, nor ${others.length} more of those named`;
    const step = didYouMean(unknown, known) ?? "`heddle node ls` lists the nodes.";
    note(`There is no node ${JSON.stringify(unknown)} now${more}. ${step}`);
  } catch (error) {
    if (!isRefused(error, "forbidden")) throw error;
  }
}
