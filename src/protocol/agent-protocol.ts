/** The constants of the agent protocol, apart from its schemas so that an agent loads no validator. */

export const PROTOCOL_VERSION = 1;

/** The WebSocket close codes after which an agent must not simply reconnect. */
export const CLOSE = {
  /** A newer socket speaks for this node. */
  fenced: 4001,
  /** The node was removed, or its name was enrolled again. */
  removed: 4010,
} as const;
