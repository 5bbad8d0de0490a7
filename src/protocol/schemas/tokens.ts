import * as z from "zod";
import { ROOT_TOKEN_ID } from "../ids.ts";
import { Instant, Name } from "./common.ts";
import { Tenants } from "./nodes.ts";

/** The roles that an admin hands out. Heddle itself issues the other two. */
const GrantedRole = z.enum(["admin", "viewer", "tenant", "join"]).meta({ id: "Role" });

export type Role = z.infer<typeof GrantedRole> | "node" | "attempt";

const fields = z.strictObject({
  role: GrantedRole,
  name: z.string().min(1).max(200).optional(),
  tenant: Name.optional().describe("Of a `tenant` token"),
  tenants: Tenants.optional().describe("Whom the machines that a `join` token enrols may serve"),
});

export const TokenRequest = fields
  .superRefine((request, context) => {
    for (const [role, field] of [
      ["tenant", "tenant"],
      ["join", "tenants"],
    ] as const) {
      if ((request.role === role) === (request[field] !== undefined)) continue;
      const message = request.role === role ? `is required for a ${role} token` : `only a ${role} token has this`;
      context.addIssue({ code: "custom", path: [field], message });
    }
  })
  .meta({ id: "TokenRequest" });
export type TokenRequest = z.infer<typeof TokenRequest>;

export const Token = fields.extend({ id: z.string(), createdAt: Instant }).meta({ id: "Token" });
export type Token = z.infer<typeof Token>;

/** A new token or enrolment. The token is shown this once. */
export const Issued = z.strictObject({ id: z.string(), token: z.string() }).meta({ id: "Issued" });
export type Issued = z.infer<typeof Issued>;

export const Identity = fields
  .extend({ id: z.string().describe(`\`${ROOT_TOKEN_ID}\` for the deployment's secret`) })
  .meta({ id: "Identity" });
export type Identity = z.infer<typeof Identity>;
