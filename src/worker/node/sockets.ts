/** The agent's socket. All that is known of one is in its attachment, so the object can hibernate while it is open. */
import type { Orders } from "../../protocol/schemas/agent.ts";
import type { Speaker } from "../env.ts";
import type { Contact } from "./contact.ts";

const CLOSE_OVERTAKEN = 4009;

export interface Attachment {
  readonly speaker: Speaker;
  readonly contact: Contact;
}

/** Of a socket that has said nothing yet. Its agent may have given up on the handshake long ago. */
interface Newcomer {
  readonly speaker: Speaker;
  readonly contact?: undefined;
}

/** Nothing once it has been closed. */
function standingOf(socket: WebSocket | undefined): Attachment | Newcomer | undefined {
  return socket?.deserializeAttachment() ?? undefined;
}

/** Nothing for a socket that does not speak for the node. */
export function attachmentOf(socket: WebSocket | undefined): Attachment | undefined {
  const standing = standingOf(socket);
  return standing?.contact === undefined ? undefined : standing;
}

export function newcomerOf(socket: WebSocket): Newcomer | undefined {
  const standing = standingOf(socket);
  return standing?.contact === undefined ? standing : undefined;
}

export function attach(socket: WebSocket, attachment: Attachment): void {
  socket.serializeAttachment(attachment);
}

/** Gives the agent's end. There is one newcomer at most, and the one before is free to try again. */
export function accept(state: DurableObjectState, speaker: Speaker): WebSocket {
  for (const socket of state.getWebSockets())
    if (newcomerOf(socket) !== undefined) closeSocket(socket, CLOSE_OVERTAKEN, "another connection is being opened");
  const { 0: client, 1: server } = new WebSocketPair();
  state.acceptWebSocket(server);
  server.serializeAttachment({ speaker } satisfies Newcomer);
  return client;
}

export function openSocket(state: DurableObjectState): WebSocket | undefined {
  return state.getWebSockets().find((socket) => socket.readyState === WebSocket.OPEN && attachmentOf(socket));
}

export function sendOrders(socket: WebSocket, orders: Orders): void {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(orders));
}

/** Gives the contact that ends with it, if it had one. */
export function closeSocket(socket: WebSocket, code: number, reason: string): Contact | undefined {
  const standing = standingOf(socket);
  if (standing === undefined) return undefined;
  socket.serializeAttachment(null);
  socket.close(code, reason);
  return standing.contact;
}
