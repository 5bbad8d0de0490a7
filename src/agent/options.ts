import type { Resources } from "../protocol/resources.ts";
import type { Log } from "./log.ts";

/** What is left out is detected. */
export interface AgentOptions {
  /** With no slash at its end. */
  url: string;
  cluster: string;
  /** A join or admin token, used only to enrol. A machine that has enrolled needs none. */
  token?: string;
  /** The token comes from a login, and was not given for this start. It cannot end an enrolment that has work. */
  isTokenSaved?: boolean;
  dataDir: string;
  name?: string;
  address?: string;
  capacity?: Partial<Resources>;
  labels?: Record<string, string>;
  transient?: boolean;
  /** How long the machine will be there. A restart with the same value keeps the end, until that has passed. */
  endsInMs?: number;
  tenants?: string[];
  /** The account that runs each tenant's work. */
  runAs?: Record<string, string>;
  /** `cgroup` if the agent has been delegated a subtree, else `process`. */
  driver?: "cgroup" | "process";
  /** One person's cluster: every tenant's work runs as this user, even root, with this user's `HOME`. */
  personal?: boolean;
  onLog?: Log;
  /** Called before any work is started, once `token` is of no more use, and whenever running work would wait beside it. */
  onTokenSpare?: () => void;
}
