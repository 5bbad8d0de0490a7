/** The OpenAPI document, from the same table and schemas that check requests. The build makes it a static asset. */
import * as z from "zod";
import { LOG_HEADERS } from "./headers.ts";
import { ROUTES, type Route, TAGS } from "./routes.ts";
import { Name, ProblemReply } from "./schemas/common.ts";

type JsonSchema = z.core.JSONSchema.JSONSchema;

const DESCRIPTION = `Heddle shares a fleet of machines among tenants.

- Send \`Authorization: Bearer TOKEN\`. The cluster \`default\` exists at once; any other begins with its first configuration.
- Numbers are integers with the unit in the name. Instants are Unix milliseconds. An unknown field is an error.
- Lists come in pages: pass \`next\` as \`cursor\` until it is absent.
- An error is an RFC 9457 problem with a stable \`code\`. Every request is safe to send again, those that create something if they carry an \`Idempotency-Key\`.`;

const LogHeaders = z.object({
  [LOG_HEADERS.offset]: z.int().describe("Where in the stream the body starts"),
  [LOG_HEADERS.fallback]: z
    .literal("true")
    .optional()
    .describe("The machine does not answer, so this is only the kept tail"),
  [LOG_HEADERS.skipped]: z
    .int()
    .optional()
    .describe("How many bytes `last` passed over. Any more that are missing were dropped"),
  [LOG_HEADERS.end]: z.int().optional().describe("The stream's final size, if the container had ended"),
});

const TEXT = { "text/plain": { schema: { type: "string" } } };

export function openApiDocument(): string {
  const schemas = new Schemas();
  const paths: Record<string, Record<string, object>> = {};
  for (const [name, route] of Object.entries<Route>(ROUTES)) {
    const path = `/v1/clusters/{cluster}${route.path}`;
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(schemas, name, route) };
  }
  const document = {
    openapi: "3.1.0",
    info: {
      title: "Heddle",
      version: "1",
      description: DESCRIPTION,
      license: { name: "Apache-2.0", identifier: "Apache-2.0" },
    },
    security: [{ token: [] }],
    tags: Object.entries(TAGS).map(([name, description]) => ({ name, description })),
    paths,
    components: { schemas: schemas.named, securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
  return JSON.stringify(document).replaceAll('"#/$defs/', '"#/components/schemas/');
}

/** Converts schemas, and gathers those that have an id, which become the models of a generated client. */
class Schemas {
  readonly named: Record<string, JsonSchema> = {};

  /** A body as it is written. */
  of(schema: z.ZodType): JsonSchema {
    return this.#convert(z.object({ schema }), "input").properties?.schema as JsonSchema;
  }

  /** Parameters or headers as what their text stands for, such as a boolean. */
  fieldsOf(fields: z.ZodObject): { name: string; required: boolean; description?: string; schema: JsonSchema }[] {
    const { properties = {}, required = [] } = this.#convert(fields, "output");
    return Object.entries(properties as Record<string, JsonSchema>).map(([name, { description, ...schema }]) => ({
      name,
      required: required.includes(name),
      description,
      schema,
    }));
  }

  #convert(schema: z.ZodType, io: "input" | "output"): JsonSchema {
    const { $defs, ...converted } = z.toJSONSchema(schema, { io, override: amend });
    Object.assign(this.named, $defs);
    return converted;
  }
}

function amend({ zodSchema, jsonSchema }: { zodSchema: z.core.$ZodType; jsonSchema: JsonSchema }): void {
  // Every integer has these bounds, and they only get in a reader's way.
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  if (!(zodSchema instanceof z.ZodPrefault) || zodSchema.def.defaultValue !== null) return;
  // A section of the configuration, which may be empty.
  const { default: _, ...filled } = jsonSchema;
  for (const key of Object.keys(jsonSchema)) delete jsonSchema[key];
  jsonSchema.anyOf = [filled, { type: "null" }];
}

function operationOf(schemas: Schemas, name: string, route: Route): object {
  const { tag, path, summary, roles, query = z.object(), body, creates } = route;
  const target = /\{(\w+)\}/.exec(path)?.[1];
  const header = creates ? "Idempotency-Key" : name === "putConfig" ? "If-Match" : undefined;
  const parameters = {
    path: z.object({ cluster: Name.meta({ examples: ["default"] }), ...(target && { [target]: z.string().min(1) }) }),
    query,
    header: z.object(header && { [header]: z.string().max(255).optional() }),
  };
  const problem = { "application/problem+json": { schema: schemas.of(ProblemReply) } };
  return {
    operationId: name,
    tags: [tag],
    summary,
    description: `Roles: ${roles.join(", ")}.`,
    parameters: Object.entries(parameters).flatMap(([place, fields]) =>
      schemas.fieldsOf(fields).map((field) => ({ in: place, ...field })),
    ),
    requestBody: body && {
      required: !body.safeParse({}).success,
      content: { "application/json": { schema: schemas.of(body) } },
    },
    responses: { ...successOf(schemas, route), default: { description: "A problem", content: problem } },
  };
}

function successOf(schemas: Schemas, { reply, creates }: Route): object {
  if (reply === "socket") return { 101: { description: "Heartbeat messages go up the socket, and Orders come down" } };
  if (reply === "metrics") return { 200: { description: "Done", content: TEXT } };
  if (reply === "bytes") {
    const headers = Object.fromEntries(schemas.fieldsOf(LogHeaders).map(({ name, ...header }) => [name, header]));
    return { 200: { description: "Output, as it was written", headers, content: TEXT } };
  }
  return {
    [creates ? 201 : 200]: { description: "Done", content: { "application/json": { schema: schemas.of(reply) } } },
  };
}
