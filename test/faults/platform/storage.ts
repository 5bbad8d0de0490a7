/** An object's storage. A write is seen at once by the object, and outlives it only after `commit`. */
import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { run } from "../run.ts";

/** The Worker logs an error as text, so this is known by its name. */
export class InjectedError extends Error {
  override readonly name = InjectedError.name;
}

/** The structured clone of plain data, at a tenth of the cost. */
export function copy<T>(value: T): T {
  if (typeof value === "function") throw new TypeError("a function cannot be stored or sent");
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copy) as T;
  if (value instanceof Uint32Array) return value.slice() as T;
  if (value instanceof Request || value instanceof Response) return value;
  if (value.constructor !== Object && value.constructor !== undefined) return structuredClone(value);
  const clone = { ...value };
  for (const key in clone) if (typeof clone[key] === "object") clone[key] = copy(clone[key]);
  return clone;
}

class Cursor {
  readonly #rows: object[];

  constructor(rows: object[]) {
    this.#rows = rows;
  }

  toArray(): object[] {
    return this.#rows;
  }

  one(): object {
    if (this.#rows.length !== 1) throw new Error(`expected one row, and got ${this.#rows.length}`);
    return this.#rows[0];
  }

  raw(): unknown[][] {
    return this.#rows.map(Object.values);
  }

  [Symbol.iterator](): Iterator<object> {
    return this.#rows.values();
  }
}

interface Contents {
  readonly values: ReadonlyMap<string, unknown>;
  /** Each setting is a new one, even for the same instant. */
  readonly alarm?: { readonly at: number };
}

export class Storage {
  /** What a crash would leave, besides the tables. */
  durable: Contents = { values: new Map() };
  /** The platform hides an alarm from its own handler. */
  ringing: Contents["alarm"];
  readonly #onDirty: () => void;
  readonly #statements = new Map<string, StatementSync>();
  #database: DatabaseSync | undefined;
  #isInTransaction = false;
  #written: Contents | undefined;
  #afterCommit: (() => void)[] = [];

  constructor(onDirty: () => void) {
    this.#onDirty = onDirty;
  }

  readonly sql = {
    exec: (query: string, ...bindings: SQLInputValue[]): Cursor => {
      if (!query.startsWith("SELECT")) {
        if (run.strikes("write failed", query)) throw new InjectedError("disk I/O error");
        this.#begin();
        this.#write({});
      }
      if (!query.includes(";")) return new Cursor(this.#prepared(query).all(...bindings));
      this.#database?.exec(query);
      return new Cursor([]);
    },
  };

  readonly kv = {
    get: (key: string): unknown => copy(this.#contents.values.get(key)),
    put: (key: string, value: unknown): void =>
      this.#write({ values: new Map(this.#contents.values).set(key, copy(value)) }),
  };

  get isDirty(): boolean {
    return this.#written !== undefined;
  }

  /** Something waits for the next commit. */
  get isAwaited(): boolean {
    return this.#afterCommit.length > 0;
  }

  transactionSync<T>(work: () => T): T {
    const [contents, waiting] = [this.#contents, this.#afterCommit.length];
    this.#begin();
    this.#prepared("SAVEPOINT step").run();
    try {
      return work();
    } catch (error) {
      this.#prepared("ROLLBACK TO step").run();
      this.#written &&= contents;
      this.#afterCommit.length = waiting;
      throw error;
    } finally {
      this.#prepared("RELEASE step").run();
    }
  }

  async getAlarm(): Promise<number | null> {
    const { alarm } = this.#contents;
    return alarm === undefined || alarm === this.ringing ? null : alarm.at;
  }

  async setAlarm(at: number): Promise<void> {
    this.#write({ alarm: { at } });
  }

  async deleteAlarm(): Promise<void> {
    this.#write({ alarm: undefined });
  }

  async deleteAll(): Promise<void> {
    this.#write({ values: new Map() });
  }

  sync(): Promise<void> {
    return new Promise((resolve) => (this.isDirty ? this.afterCommit(resolve) : resolve()));
  }

  /** It is called off with the writes that came before it. */
  afterCommit(action: () => void): void {
    this.#afterCommit.push(action);
  }

  commit(): void {
    this.durable = this.#contents;
    for (const action of this.#end("COMMIT")) action();
  }

  rollBack(): void {
    this.ringing = undefined;
    this.#end("ROLLBACK");
  }

  /** How many rows each table has. */
  rowCounts(): [table: string, rows: number][] {
    const tables = this.#prepared("SELECT name FROM sqlite_schema WHERE type = 'table'").all();
    return tables.map(({ name }) => [`${name}`, Number(this.#prepared(`SELECT count(*) AS n FROM ${name}`).get()?.n)]);
  }

  close(): void {
    this.#database?.close();
  }

  get #contents(): Contents {
    return this.#written ?? this.durable;
  }

  #write(change: Partial<Contents>): void {
    if (!this.isDirty) this.#onDirty();
    this.#written = { ...this.#contents, ...change };
  }

  #begin(): void {
    if (!this.#isInTransaction) this.#prepared("BEGIN").run();
    this.#isInTransaction = true;
  }

  #end(how: "COMMIT" | "ROLLBACK"): (() => void)[] {
    if (this.#isInTransaction) this.#prepared(how).run();
    this.#isInTransaction = false;
    this.#written = undefined;
    return this.#afterCommit.splice(0);
  }

  #prepared(query: string): StatementSync {
    const database = this.#database ?? new DatabaseSync(":memory:");
    this.#database = database;
    const statement = this.#statements.get(query) ?? database.prepare(query);
    this.#statements.set(query, statement);
    return statement;
  }
}
