/** This machine's membership of a cluster: how it is got, and kept on disk. */
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { hostname } from "node:os";
import type { Problem } from "../protocol/problems.ts";
import type { Enrolment as EnrolmentRequest, Machine } from "../protocol/schemas/nodes.ts";
import type { Identity, Issued } from "../protocol/schemas/tokens.ts";
import { checkFormat, FORMAT, ifPresent, replaceFile } from "./data-directory.ts";
import { parseLine } from "./keeper/messages.ts";
import { nodeNameOf } from "./machine.ts";
import type { AgentOptions } from "./options.ts";
import { servesOneTenant } from "./users.ts";

const REQUEST_TIMEOUT_MS = 30_000;

interface Stored {
  format: number;
  cluster: string;
  /** Where the node was last accepted. */
  url?: string;
  end?: { inMs: number; at: number };
  node?: Issued & { request: EnrolmentRequest };
  /** Written before it is sent, so that a lost answer is asked for again rather than leaving the name taken. */
  pending?: { key: string; request: EnrolmentRequest };
}

/** Trying again may help. */
export class ServerUnavailable extends Error {}

export function readEnrolment(path: string): Stored | undefined {
  const text = ifPresent(() => readFileSync(path, "utf8"));
  if (text === undefined) return undefined;
  const stored = parseLine<Stored>(text);
  if (!stored) throw new Error(`${path} is damaged. Delete it, and remove the node with \`heddle node rm\`.`);
  checkFormat(stored.format, path);
  return stored;
}

/** The node's name. A data directory belongs to one node of one cluster. */
export function nameFor(stored: Stored, options: Pick<AgentOptions, "name" | "cluster" | "dataDir">): string {
  const { cluster, dataDir } = options;
  const enrolledName = (stored.node ?? stored.pending)?.request.name;
  const name = options.name ?? enrolledName ?? nodeNameOf(hostname());
  if (enrolledName === undefined || (enrolledName === name && stored.cluster === cluster)) return name;
  throw new Error(
    `${dataDir} belongs to node ${enrolledName} of cluster ${stored.cluster}, ` +
      `not to node ${name} of cluster ${cluster}. Give another --data.`,
  );
}

/** A node's tenants and transience are fixed when it enrols, and a flag must not be ignored in silence. */
export function checkTerms(
  { name, tenants, transient = false }: EnrolmentRequest,
  given: Pick<AgentOptions, "tenants" | "transient">,
  isForOneTenant: boolean,
): void {
  const listed = (names: string[] | "*" | undefined): string => [names ?? "*"].flat().sort().join(", ");
  const isOne = Array.isArray(tenants) && tenants.length === 1;
  const tenantsHold = given.tenants ? listed(given.tenants) === listed(tenants) : isOne || !isForOneTenant;
  if (tenantsHold && transient === (given.transient ?? transient)) return;
  throw new Error(
    `Node ${name} enrolled as ${transient ? "transient" : "not transient"}, for tenants ${listed(tenants)}. ` +
      `To change that, run \`heddle node rm ${name}\` and start the agent again.`,
  );
}

/**
 * For a server that does not know the node. Enrolling there ends the node's work and drops the exits that it has not
 * reported, together `held`, though its own cluster may only be away.
 */
export function checkMove(
  { url: from, node }: Stored,
  { url, isTokenSaved }: Pick<AgentOptions, "url" | "isTokenSaved">,
  held: number,
): void {
  const isElsewhere = (from ?? url) !== url;
  if (node === undefined || held === 0 || !(isElsewhere || isTokenSaved)) return;
  const step = isElsewhere
    ? `It belongs to ${from}. To move it, start the agent without HEDDLE_URL and run \`heddle agent leave\``
    : "If its own cluster is gone for good, set HEDDLE_TOKEN to a join or admin token";
  throw new Error(
    `${url} does not know node ${node.request.name}, and enrolling there would lose its work. ${step}. ` +
      "Another --data makes a second node.",
  );
}

export class Enrolment {
  readonly name: string;
  readonly #path: string;
  readonly #options: AgentOptions;
  #stored: Stored;

  constructor(path: string, options: AgentOptions) {
    const { cluster, endsInMs } = options;
    const stored = readEnrolment(path) ?? { format: FORMAT, cluster };
    this.name = nameFor(stored, options);
    this.#path = path;
    this.#options = options;
    this.#stored = { ...stored, cluster };
    const isEndKept = stored.end !== undefined && stored.end.inMs === endsInMs && stored.end.at > Date.now();
    const end = endsInMs === undefined ? undefined : { inMs: endsInMs, at: Date.now() + endsInMs };
    if (!isEndKept && (end ?? stored.end)) this.#store({ end });
  }

  get endsAt(): number | undefined {
    return this.#stored.end?.at;
  }

  get token(): string | undefined {
    return this.#stored.node?.token;
  }

  get socketUrl(): string {
    return this.#urlOf(`/nodes/${encodeURIComponent(this.name)}/socket`);
  }

  /** `abandon` is called once the server has agreed, and the new token is kept only when that is done. */
  async enrol(machine: Machine, signal: AbortSignal, abandon: () => Promise<void>): Promise<void> {
    const pending = this.#stored.pending ?? { key: randomUUID(), request: await this.#request(machine, signal) };
    this.#store({ pending });
    const issued = await this.#call<Issued>("/nodes", signal, pending).catch((error) => {
      if (!(error instanceof ServerUnavailable)) this.#store({ pending: undefined });
      throw error;
    });
    if (typeof issued.token !== "string") throw new Error(`${this.#options.url} is not a Heddle server.`);
    await abandon();
    this.#store({ url: this.#options.url, node: { ...issued, request: pending.request }, pending: undefined });
  }

  replaceToken(token: string): void {
    const { node } = this.#stored;
    if (node !== undefined && node.token !== token) this.#store({ node: { ...node, token } });
  }

  forget(): void {
    this.#store({ node: undefined });
  }

  checkMove(held: number): void {
    checkMove(this.#stored, this.#options, held);
  }

  /** The server has taken the node's token, so its address is the cluster's, even if it is a new one. */
  onAccepted(): void {
    const { node, url } = this.#stored;
    if (node !== undefined) checkTerms(node.request, this.#options, servesOneTenant(this.#options));
    if (url !== this.#options.url) this.#store({ url: this.#options.url });
  }

  async #request(machine: Machine, signal: AbortSignal): Promise<EnrolmentRequest> {
    const { transient, tenants } = this.#options;
    const request = { name: this.name, ...machine, transient, tenants };
    if (tenants !== undefined || !servesOneTenant(this.#options)) return request;
    const allowed = (await this.#call<Identity>("/whoami", signal)).tenants;
    if (!Array.isArray(allowed)) return { ...request, tenants: ["default"] };
    if (allowed.length === 1) return { ...request, tenants: allowed };
    if (allowed.includes("default")) return { ...request, tenants: ["default"] };
    throw new Error(`An agent that is not root serves one tenant. Give --tenant with one of: ${allowed.join(", ")}.`);
  }

  async #call<Reply>(path: string, signal: AbortSignal, post?: Stored["pending"]): Promise<Reply> {
    const { token, url } = this.#options;
    if (token === undefined) throw new Error(`${this.name} has to enrol. Set HEDDLE_TOKEN to a join or admin token.`);
    if (!/^[!-~]+$/.test(token))
      throw new Error("The token is empty, or has a space or a character that no token has.");
    const request = new Request(this.#urlOf(path), {
      method: post ? "POST" : "GET",
      headers: {
        Authorization: `Bearer ${token}`,
        ...(post && { "Content-Type": "application/json", "Idempotency-Key": post.key }),
      },
      body: post && JSON.stringify(post.request),
      signal: AbortSignal.any([signal, AbortSignal.timeout(REQUEST_TIMEOUT_MS)]),
    });
    const { status, text } = await fetch(request)
      .then(async (response) => ({ status: response.status, text: await response.text() }))
      .catch((error: Error) => {
        throw new ServerUnavailable((error.cause as Error | undefined)?.message || error.message);
      });
    const body = parseLine<Reply & Partial<Problem>>(text);
    if (status < 300 && body) return body;
    if (status >= 500 || status === 429 || status === 408)
      throw new ServerUnavailable(body?.detail ?? `HTTP ${status}`);
    if (body?.code === undefined) throw new Error(`${url} is not a Heddle server: it answered HTTP ${status}.`);
    throw new Error(`Cannot enrol ${this.name}: ${adviceOn(body, this.name)}`);
  }

  #urlOf(path: string): string {
    return `${this.#options.url}/v1/clusters/${encodeURIComponent(this.#options.cluster)}${path}`;
  }

  #store(fields: Partial<Stored>): void {
    this.#stored = { ...this.#stored, ...fields };
    replaceFile(this.#path, JSON.stringify(this.#stored));
  }
}

function adviceOn({ code, detail, field }: Partial<Problem>, name: string): string {
  if (code === "name-in-use") {
    return `another machine has that name. Give another --name, or free this one with \`heddle node rm ${name}\`.`;
  }
  if (code === "unauthenticated" || code === "forbidden") {
    return `the token was refused, and enrolling takes a join or admin token (${detail})`;
  }
  return field === undefined ? `${detail}` : `${detail} (${field})`;
}
