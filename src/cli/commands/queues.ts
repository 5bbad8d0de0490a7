import type { Command } from "commander";
import type { Queue } from "../../client/index.ts";
import { describeBounds, describeIfAny, percent } from "../../client/wording/index.ts";
import { formatResources } from "../../protocol/units.ts";
import { connect } from "../connect.ts";
import { table } from "../display/table.ts";
import type { Layout } from "../display/text.ts";
import { type Format, show } from "../terminal.ts";

export function addQueueCommands(program: Command): void {
  program
    .command("queue")
    .description("show how the cluster is shared")
    .command("ls")
    .description("list tenants and queues, with use, demand and shares")
    .action(async (flags: Format) => {
      const { items: queues } = await connect().listQueues();
      show(flags, queues, () => [queueTable(queues)]);
    });
}

function queueTable(queues: Queue[]): Layout {
  return table(
    queues,
    {
      QUEUE: ({ path, name }) => "  ".repeat(path.split("/").length - 1) + name,
      WEIGHT: ({ weight }) => weight,
      MIN: ({ min }) => describeBounds(min),
      MAX: ({ max }) => describeBounds(max),
      USE: ({ guaranteed }) => describeIfAny(guaranteed),
      OPPORTUNISTIC: ({ opportunistic }) => describeIfAny(opportunistic),
      DEMAND: ({ waiting, demand }) => (waiting === 0 ? undefined : formatResources(demand)),
      SHARE: ({ share }) => percent(share),
      "FAIR SHARE": ({ fairShare }) => percent(fairShare),
      APPS: ({ apps }) => apps,
    },
    { amounts: ["SHARE", "FAIR SHARE"], optional: ["MAX", "WEIGHT", "OPPORTUNISTIC", "MIN", "FAIR SHARE", "APPS"] },
  );
}
