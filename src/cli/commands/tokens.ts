import type { Command } from "commander";
import type { Token, TokenRequest } from "../../client/index.ts";
import { ago } from "../../client/wording/index.ts";
import { connect } from "../connect.ts";
import { table } from "../display/table.ts";
import type { Layout } from "../display/text.ts";
import { choice, names, trimmed } from "../flags.ts";
import { firstOf, showList } from "../listing.ts";
import { type Format, note, show } from "../terminal.ts";

interface CreateFlags extends Format, Pick<TokenRequest, "role" | "name"> {
  tenant?: string[];
}

export function addTokenCommands(program: Command): void {
  const token = program.command("token").description("create, list and revoke tokens");
  token
    .command("create")
    .description("create a token and print it, this once")
    .addOption(choice("--role <role>", "what it may do", ["admin", "viewer", "tenant", "join"]).makeOptionMandatory())
    .option("--name <name>", "who or what it is for")
    .option("--tenant <name>", "a tenant token's tenant; for a join token, those its machines serve, or '*'", names)
    .action(async (flags: CreateFlags) => {
      const issued = await connect().createToken(requestOf(flags));
      show(flags, issued, () => [issued.token]);
      if (!flags.json) note(`It is not shown again. Revoke it with \`heddle token revoke ${issued.id}\`.`);
    });
  token
    .command("ls")
    .description("list tokens")
    .action(async (flags: Format) => {
      const { shown: tokens } = await firstOf(connect().tokens());
      showList(flags, tokens, tokenTable, "No tokens yet, besides the root token. See `heddle token create --help`.");
    });
  token
    .command("revoke")
    .description("revoke a token at once")
    .argument("<id>", "a token's id, as in `heddle token ls`", trimmed)
    .action(async (id: string, flags: Format) => {
      const revoked = await connect().revokeToken(id);
      show(flags, revoked, () => [`${revoked.id} revoked`]);
    });
}

function tokenTable(tokens: Token[]): Layout {
  return table(
    tokens,
    {
      ID: ({ id }) => id,
      ROLE: ({ role }) => role,
      TENANTS: ({ tenant, tenants }) => tenant ?? tenants?.toString(),
      CREATED: ({ createdAt }) => ago(createdAt),
      NAME: ({ name }) => name,
    },
    { amounts: ["CREATED"], loose: ["TENANTS", "NAME"], optional: ["CREATED"] },
  );
}

function requestOf({ role, name, tenant: tenants = [] }: CreateFlags): TokenRequest {
  if (role === "join") {
    if (tenants.length > 0) return { role, name, tenants: tenants.includes("*") ? "*" : tenants };
    throw new Error("Say whom the machines may serve: --tenant NAME, once for each, or --tenant '*' for all.");
  }
  if (role === "tenant" && tenants.length !== 1) throw new Error("A tenant token needs exactly one --tenant NAME.");
  if (role !== "tenant" && tenants.length > 0)
    throw new Error(`The role ${role} spans all tenants: leave out --tenant.`);
  return { role, name, tenant: tenants[0] };
}
