/** The one guard that every request passes before any object is touched: token, role, rate, size, schemas. */
import type { Context } from "hono";
import { bodyLimit } from "hono/body-limit";
import { sha256 } from "hono/utils/crypto";
import * as z from "zod";
import { LIMITS } from "../../protocol/limits.ts";
import { isRefusal, type Refusal, refuse, TOO_LARGE } from "../../protocol/problems.ts";
import type { Route } from "../../protocol/routes.ts";
import { Name } from "../../protocol/schemas/common.ts";
import { validate } from "../../protocol/validation.ts";
import type { Call, Env } from "../env.ts";
import { readJson } from "../read-json.ts";
import { authenticate } from "../tokens.ts";
import { checkRate, countAdmitted, countRefused } from "./rate.ts";
import { problemReply } from "./replies.ts";

const NO_QUERY = z.strictObject({});
const MAX_KEY_CHARS = 255;

const limitBody = bodyLimit({ maxSize: LIMITS.requestBytes, onError: () => problemReply(TOO_LARGE) });

export async function admit(context: Context<{ Bindings: Env }>, route: Route): Promise<Call | Refusal> {
  const { req, env } = context;
  const { cluster = "", target = "" } = req.param() as Record<string, string>;
  const bearer = await authenticate(env, cluster, req.header("Authorization"));
  if (isRefusal(bearer)) return bearer;
  const { claims } = bearer;
  if (!route.roles.includes(claims.role)) {
    return refuse(
      "forbidden",
      `this needs a token with the role ${route.roles.join(" or ")}, and this one has ${claims.role}`,
    );
  }
  if (claims.role === "node" && claims.name !== target)
    return refuse("forbidden", `this token is for node "${claims.name}"`);
  if (!Name.safeParse(cluster).success) return refuse("not-found", "that is not a cluster's name");

  const bare = { cluster, ...bearer, target, query: {}, body: undefined, bodyChars: 0 };
  const tooFast = await checkRate(env, bare);
  if (tooFast !== undefined) return tooFast;

  const call = await readInput(context, route, bare);
  if (isRefusal(call)) countRefused(bare);
  else countAdmitted(call);
  return call;
}

/** Notes the body's size in `bare`, for a refusal to be counted by. */
async function readInput(context: Context, route: Route, bare: Call & { bodyChars: number }): Promise<Call | Refusal> {
  const { req } = context;
  const search = req.query();
  const query = Object.keys(search).length === 0 ? {} : validate(route.query ?? NO_QUERY, search);
  if (isRefusal(query)) return query;
  if (route.body === undefined) return { ...bare, query };

  // The middleware makes a stream of the body even when its length is given, which costs more than reading it.
  const isShort = Number(req.header("Content-Length")) <= LIMITS.requestBytes;
  if (!isShort && (await limitBody(context, async () => undefined)) !== undefined) return TOO_LARGE;
  const text = await req.raw.text();
  bare.bodyChars = text.length;
  const body = readJson(route.body, text);
  if (isRefusal(body)) return body;
  // The body goes on as written: no schema fills in defaults, but for the configuration, which is stored that way.
  const call = { ...bare, query, body: body.written };
  if (!route.creates) return { ...call, ifMatch: req.header("If-Match") };

  // A key of our own makes the Worker's retries safe when the caller gave none.
  const key = req.header("Idempotency-Key") || crypto.randomUUID();
  if (key.length > MAX_KEY_CHARS)
    return refuse("invalid-request", `an Idempotency-Key has at most ${MAX_KEY_CHARS} characters`);
  return {
    ...call,
    idempotency: { key, digest: (await sha256(JSON.stringify(body.value))) ?? "" },
  };
}
