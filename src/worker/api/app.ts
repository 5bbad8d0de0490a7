/** The HTTP API: a router made from the table of routes. */
import { Hono } from "hono";
import { routePath } from "hono/route";
import { isRefusal, refuse } from "../../protocol/problems.ts";
import { ROUTES, type Route, type RouteName } from "../../protocol/routes.ts";
import type { Env } from "../env.ts";
import { logError } from "../log.ts";
import { admit } from "./admit.ts";
import { dispatch } from "./dispatch.ts";
import { problemReply } from "./replies.ts";

export function createApi(): Hono<{ Bindings: Env }> {
  const api = new Hono<{ Bindings: Env }>({ strict: false });
  api.get("/healthz", (context) => context.json({ ok: true }));

  const routes = Object.entries(ROUTES) as [RouteName, Route][];
  for (const [path, siblings] of Map.groupBy(routes, ([, route]) => route.path)) {
    const pattern = `/v1/clusters/:cluster${path.replace(/\{\w+\}/, ":target")}`;
    const allowed = siblings.map(([, { method }]) => method).join(", ");
    for (const [name, route] of siblings) {
      api.on(route.method, pattern, async (context) => {
        const call = await admit(context, route);
        const reply = isRefusal(call) ? call : await dispatch(context.env, name, call, context.req.raw);
        return reply instanceof Response ? reply : problemReply(reply);
      });
    }
    api.all(pattern, () =>
      problemReply(refuse("method-not-allowed", `this route takes ${allowed}`), { Allow: allowed }),
    );
  }

  api.notFound(() => problemReply(refuse("not-found", "there is no such route; /openapi.json lists them")));
  api.onError((error, context) => {
    // The pattern and not the path, in which someone may have put a token where an id belongs.
    const route = `${context.req.method} ${routePath(context)}`;
    logError("request.failed", { cluster: context.req.param("cluster"), route }, error);
    return problemReply(refuse("internal", "the request failed; the Worker's log has the cause"));
  });
  return api;
}
