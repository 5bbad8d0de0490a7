import type { AgentOptions } from "./options.ts";

export type { AgentOptions };

export interface Agent {
  name: string;
  ready: Promise<void>;
  done: Promise<void>;
  running(): number;
  stop(): Promise<void>;
}

export async function startAgent(options: AgentOptions): Promise<Agent> {
  throw new Error(`The agent cannot join ${options.url} yet.`);
}
