import type { Command } from "commander";
import { LIMITS } from "../../protocol/limits.ts";
import type { AppsQuery } from "../../protocol/schemas/apps.ts";
import { connect } from "../connect.ts";
import { appTable } from "../display/apps.ts";
import { choice, trimmed, wholeNumber } from "../flags.ts";
import { refuseUnknownQueue } from "../known-queues.ts";
import { firstOf, showList } from "../listing.ts";
import { type Format, note } from "../terminal.ts";

interface Flags extends Format, AppsQuery {
  limit: number;
  all?: boolean;
}

const STATES = ["live", "pending", "running", "succeeded", "failed", "cancelled"];

export function addLsCommand(program: Command): void {
  program
    .command("ls")
    .description("list applications, newest first")
    .addOption(choice("--state <state>", "only those in this state; `live` is any that has not finished", STATES))
    .option("--tenant <name>", "only this tenant's", trimmed)
    .option("--queue <path>", "only those in this queue of a tenant, or below it", trimmed)
    .option("--search <text>", "only those with this in their name, in any letter case", trimmed)
    .option("--limit <n>", "at most this many", wholeNumber(1), 50)
    .option("--all", "every one that is kept")
    .action(list);
}

async function list(flags: Flags): Promise<void> {
  const { state, tenant, queue, search } = flags;
  const heddle = connect();
  const most = flags.all ? Infinity : flags.limit;
  const limit = Math.min(most + 1, LIMITS.itemsPerPage);
  const { shown, hasMore } = await firstOf(heddle.apps({ state, tenant, queue, search, limit }), most);
  if (shown.length === 0) await refuseUnknownQueue(heddle, flags);
  const isFiltered = (state ?? tenant ?? queue ?? search) !== undefined;
  const none = isFiltered ? "No application matches." : "No applications yet. Try `heddle run -- echo hello`.";
  showList(flags, shown, appTable, none);
  if (hasMore) note(`These are the newest ${most}. Add --all for the rest.`);
}
