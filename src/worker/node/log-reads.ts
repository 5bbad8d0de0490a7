import type { LogChunk, LogRead } from "../../protocol/schemas/agent.ts";

const MAX_OPEN_READS = 256;

/** Reads that wait for the agent's answer. They last seconds and are lost on eviction, when their callers ask again. */
export class LogReads {
  readonly #open = new Map<string, (chunk: LogChunk | undefined) => void>();
  #unsent: LogRead[] = [];

  /** Nothing if no answer comes within `timeoutMs`. */
  open(read: Omit<LogRead, "id">, timeoutMs: number): Promise<LogChunk | undefined> {
    if (this.#open.size >= MAX_OPEN_READS) return Promise.resolve(undefined);
    const id = crypto.randomUUID();
    this.#unsent.push({ ...read, id });
    return new Promise((resolve) => {
      const end = (chunk: LogChunk | undefined): void => {
        clearTimeout(timer);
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
