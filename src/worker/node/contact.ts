/** The latest word from an agent. It lives in the socket's attachment, which outlasts hibernation and costs no write. */
import type { Relay } from "../../core/node/relay.ts";
import type { Figures, Frame } from "./frames.ts";

/** Its figures are those of the last heartbeat that had any. */
export interface Contact extends Figures {
  readonly heardAt: number;
  /** History that has not been written yet. */
  readonly recent?: readonly Frame[];
  readonly relay?: Relay;
}
