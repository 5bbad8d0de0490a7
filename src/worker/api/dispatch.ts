/** Takes an admitted call to the object that serves it. Most go to the coordinator alone. */
import { isRefusal, type Refusal, refuse } from "../../protocol/problems.ts";
import { ROUTES, type RouteName } from "../../protocol/routes.ts";
import type { Heartbeat } from "../../protocol/schemas/agent.ts";
import type { LogsQuery } from "../../protocol/schemas/containers.ts";
import { type Call, type Env, SPEAKER_HEADER, type Speaker } from "../env.ts";
import { sign } from "../tokens.ts";
import { readLogs } from "./logs.ts";
import { METRICS_TYPE, metricsText } from "./metrics.ts";
import { askCoordinator, callObject } from "./objects.ts";
import { countReply } from "./rate.ts";
import { jsonReply } from "./replies.ts";

export async function dispatch(env: Env, name: RouteName, call: Call, request: Request): Promise<Response | Refusal> {
  if (name === "heartbeat") return heartbeat(env, call);
  if (name === "openSocket") return openSocket(env, call, request);
  if (name === "readLogs") return readLogs(env, call as Call<LogsQuery>);

  const answer = await askCoordinator(env, name, call);
  countReply(call, answer);
  if (isRefusal(answer)) return answer;
  const { json, etag, node } = answer;
  if (name === "getMetrics")
    return new Response(metricsText(JSON.parse(json)), { headers: { "Content-Type": METRICS_TYPE } });
  if (node === undefined) return jsonReply(json, "creates" in ROUTES[name] ? 201 : 200, etag);

  const container = name === "getContainer" ? call.target : undefined;
  const item: { allocatedAt?: number; enrolledAt?: number } = JSON.parse(json);
  const measured = await callObject(() =>
    env.NODE.getByName(node).usage(container, item.allocatedAt ?? item.enrolledAt),
  );
  return isRefusal(measured) ? measured : jsonReply(JSON.stringify({ ...item, ...measured }));
}

async function heartbeat(env: Env, call: Call): Promise<Response | Refusal> {
  const speaker = await speakerOf(env, call);
  const orders = await callObject(() => env.NODE.getByName(speaker.node).heartbeat(speaker, call.body as Heartbeat));
  return isRefusal(orders) ? orders : jsonReply(JSON.stringify(orders));
}

async function openSocket(env: Env, call: Call, request: Request): Promise<Response | Refusal> {
  const enrolled = await askCoordinator(env, "openSocket", call);
  if (isRefusal(enrolled)) return enrolled;
  if (request.headers.get("Upgrade")?.toLowerCase() !== "websocket") {
    return refuse("upgrade-required", "open this as a WebSocket, or POST to the node's /heartbeat instead");
  }
  const speaker = await speakerOf(env, call);
  const headers = { Upgrade: "websocket", [SPEAKER_HEADER]: JSON.stringify(speaker) };
  return callObject(() => env.NODE.getByName(speaker.node).fetch(new Request(request.url, { headers })));
}

async function speakerOf(env: Env, { cluster, claims, isAgeing }: Call): Promise<Speaker> {
  if (claims.role !== "node") throw new Error("a node's route admitted another role");
  return { cluster, node: claims.id, token: isAgeing ? await sign(env, cluster, claims) : undefined };
}
