/** The OpenAPI document, from the same table and schemas that check requests. */
import { OpenApiGeneratorV31, type RouteConfig } from "@asteasolutions/zod-to-openapi";
import * as z from "zod";
import { LOG_HEADERS } from "../../protocol/headers.ts";
import { ROUTES, type Route } from "../../protocol/routes.ts";
import { Name, ProblemReply } from "../../protocol/schemas/common.ts";

export function openApiDocument(): object {
  const routes = Object.entries(ROUTES).map(([name, route]) => ({
    type: "route" as const,
    route: describe(name, route),
  }));
  const bearer = { type: "http", scheme: "bearer" } as const;
  return new OpenApiGeneratorV31([
    { type: "component", componentType: "securitySchemes", name: "token", component: bearer },
    ...routes,
  ]).generateDocument({
    openapi: "3.1.0",
    info: { title: "Heddle", version: "1", license: { name: "Apache-2.0", identifier: "Apache-2.0" } },
    security: [{ token: [] }],
  });
}

function describe(name: string, route: Route): RouteConfig {
  const { method, path, summary, roles, query, body, creates } = route;
  const target = /\{(\w+)\}/.exec(path)?.[1];
  const header = creates ? "Idempotency-Key" : method === "PUT" && path === "/config" ? "If-Match" : undefined;
  return {
    operationId: name,
    method: method.toLowerCase() as Lowercase<typeof method>,
    path: `/v1/clusters/{cluster}${path}`,
    summary,
    description: `Roles: ${roles.join(", ")}.`,
    request: {
      params: z.object({ cluster: Name, ...(target && { [target]: z.string().min(1) }) }),
      query,
      headers: header && z.object({ [header]: z.string().max(255).optional() }),
      body: body && { content: { "application/json": { schema: body } } },
    },
    responses: {
      ...success(route),
      default: { description: "A problem", content: { "application/problem+json": { schema: ProblemReply } } },
    },
  };
}

function success({ reply, creates }: Route): RouteConfig["responses"] {
  if (reply === "socket") return { 101: { description: "Heartbeat messages go up the socket, and Orders come down" } };
  if (reply === "metrics") return { 200: { description: "Done", content: { "text/plain": { schema: z.string() } } } };
  if (reply !== "bytes") {
    return { [creates ? 201 : 200]: { description: "Done", content: { "application/json": { schema: reply } } } };
  }
  const headers = z.object({
    [LOG_HEADERS.offset]: z.int().describe("Where in the stream the body starts"),
    [LOG_HEADERS.fallback]: z
      .literal("true")
      .optional()
      .describe("The machine does not answer, so this is only the kept tail"),
    [LOG_HEADERS.end]: z.int().optional().describe("The stream's final size, if the container had ended"),
  });
  return {
    200: { description: "Output, as it was written", headers, content: { "text/plain": { schema: z.string() } } },
  };
}
