/** The agent's socket. All that is known of one is in its attachment, so the object can hibernate while it is open. */
import type { Orders } from "../../protocol/schemas/agent.ts";
import type { Speaker } from "../env.ts";
import type { Contact } from "./contact.ts";

export interface Attachment {
  readonly speaker: Speaker;
  readonly contact: Contact;
}

/** Nothing for a socket that no longer speaks for the node. */
export function attachmentOf(socket: WebSocket | undefined): Attachment | undefined {
  return socket?.deserializeAttachment() ?? undefined;
}

export function attach(socket: WebSocket, attachment: Attachment): void {
  socket.serializeAttachment(attachment);
}

/** Gives the agent's end. */
export function accept(state: DurableObjectState, attachment: Attachment): WebSocket {
  const { 0: client, 1: server } = new WebSocketPair();
  state.acceptWebSocket(server);
  attach(server, attachment);
  return client;
}

export function openSocket(state: DurableObjectState): WebSocket | undefined {
  return state.getWebSockets().find((socket) => socket.readyState === WebSocket.OPEN && attachmentOf(socket));
}

export function sendOrders(socket: WebSocket, orders: Orders): void {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(orders));
}

/** Gives the contacts that end with them. */
export function closeSockets(state: DurableObjectState, code: number, reason: string): Contact[] {
  return state.getWebSockets().flatMap((socket) => {
    const attachment = attachmentOf(socket);
    if (attachment === undefined) return [];
    socket.serializeAttachment(null);
    socket.close(code, reason);
    return attachment.contact;
  });
}
