import { Census } from "../../core/structures/census.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Refusal, refuse } from "../../protocol/problems.ts";
import type { LogChunk, LogRead } from "../../protocol/schemas/agent.ts";

/** Reads that wait for the agent's answer. They last seconds and are lost on eviction, when their callers ask again. */
export class LogReads {
  readonly #open = new Map<string, (chunk: LogChunk | undefined) => void>();
  readonly #counts = new Census();
  #unsent: LogRead[] = [];

  /** Nothing if no answer comes within `timeoutMs`. */
  open(read: Omit<LogRead, "id">, tenant: string, timeoutMs: number): Promise<LogChunk | undefined> | Refusal {
    if (this.#counts.roomFor(tenant, LIMITS.logReadsPerNode, true) < 1)
      return refuse("rate-limited", "too many of this machine's logs are being read at once");
    this.#counts.add(tenant, 1);
    const id = crypto.randomUUID();
    this.#unsent.push({ ...read, id });
    return new Promise((resolve) => {
      const end = (chunk: LogChunk | undefined): void => {
        clearTimeout(timer);
        this.#counts.add(tenant, -1);
        this.#open.delete(id);
        this.#unsent = this.#unsent.filter((unsent) => unsent.id !== id);
        resolve(chunk);
      };
      const timer = setTimeout(() => end(undefined), timeoutMs);
      this.#open.set(id, end);
    });
  }

  takeUnsent(): LogRead[] | undefined {
    return this.#unsent.length === 0 ? undefined : this.#unsent.splice(0);
  }

  answer(chunks: LogChunk[] = []): void {
    for (const chunk of chunks) this.#open.get(chunk.read)?.(chunk);
  }

  abandon(): void {
    for (const end of this.#open.values()) end(undefined);
  }
}
