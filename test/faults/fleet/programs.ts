/** What simulated containers run. A program travels in its launch, so a machine knows only what Heddle delivered. */
import type { AskRequest, Launch } from "../../../src/protocol/schemas/asks.ts";

export interface Program {
  /** The name of its ask, which Heddle does not tell a process. */
  readonly ask: string;
  /** Without one, it runs until it is stopped. */
  readonly durationMs?: number;
  readonly failureOdds?: number;
  /** The part of its size that it uses. */
  readonly busy?: number;
  /** It is an application's master, which asks for these and exits when they have finished. */
  readonly masterOf?: MasterPlan;
}

export interface MasterPlan {
  readonly asks: AskRequest[];
  /** For containers whose ask has no launch. */
  readonly launch: Launch;
  /** It leaves its containers as they were granted. */
  readonly isCalm?: boolean;
}

export function launchOf(program: Program, stopGraceMs?: number): Launch {
  return { command: ["simulated", JSON.stringify(program)], stopGraceMs };
}

export function programOf({ command }: Launch): Program {
  return JSON.parse(command[1]);
}
