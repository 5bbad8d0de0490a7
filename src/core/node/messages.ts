/** What a node's object and the coordinator say to each other. */
import type { Forecast, Heartbeat, WantedSet } from "../../protocol/schemas/agent.ts";
import type { Usage } from "../../protocol/schemas/common.ts";

/** The object's word on its agent. The epoch rises with each change, so late word cannot undo newer. */
export interface Liveness {
  readonly epoch: number;
  readonly alive: boolean;
}

/** From a node's object: its liveness, and whatever the agent had to say. The reply is a delivery. */
export interface Report
  extends Liveness,
    Pick<Heartbeat, "generation" | "holding" | "machine" | "containers" | "starved"> {
  /** Launches that were sent before may not have arrived. */
  readonly resend?: boolean;
  /** Present when it has moved. `null` withdraws the last, which has gone stale. */
  readonly forecast?: Forecast | null;
  /** Of the machine, to be shown. It is never the reason for a report. */
  readonly used?: Usage;
}

/** From the coordinator. The reply is the node's liveness. */
export interface Delivery {
  readonly wanted: WantedSet;
  readonly unreachableAfterMs: number;
  /** A forecast whose total has moved by less than this is not worth a report. */
  readonly deadBand: Usage;
}
