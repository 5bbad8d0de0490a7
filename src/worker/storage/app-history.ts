/** Finished applications, and the idempotency keys with which applications were submitted. */
import { appSerial } from "../../protocol/ids.ts";
import type { App } from "../../protocol/schemas/apps.ts";
import { splitText } from "./rows.ts";

/** A page reads no more than this, however few of the applications match. */
const APPS_READ_PER_PAGE = 5000;

/** What a listing can select by. */
export type Listed = Pick<App, "tenant" | "queue" | "name" | "state"> & { id: number };

export class AppHistory {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  add(app: App): void {
    for (const [part, body] of splitText(JSON.stringify(app)).entries()) {
      const row = [appSerial(app.id), part, app.tenant, app.queue, app.name, app.state, app.finishedAt, body];
      this.#sql.exec(
        "INSERT INTO apps (id, part, tenant, queue, name, state, at, body) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        ...row,
      );
    }
  }

  find(id: number): App | undefined {
    const parts = this.#sql.exec<{ body: string }>("SELECT body FROM apps WHERE id = ? ORDER BY part", id).toArray();
    return parts.length === 0 ? undefined : JSON.parse(parts.map(({ body }) => body).join(""));
  }

  /** Matching ids below `before`, newest first. It has all of them down to the id `through`. */
  list(
    tenant: string | undefined,
    before: number,
    enough: number,
    matches: (app: Listed) => boolean,
  ): { found: number[]; through: number } {
    const [condition, ...values] = tenant === undefined ? [""] : ["AND tenant = ?", tenant];
    const query = `SELECT id, tenant, queue, name, state FROM apps WHERE id < ? AND part = 0 ${condition} ORDER BY id DESC`;
    const found: number[] = [];
    let read = 0;
    for (const app of this.#sql.exec<Listed>(query, before, ...values)) {
      if (matches(app)) found.push(app.id);
      if (found.length > enough || ++read === APPS_READ_PER_PAGE) return { found, through: app.id };
    }
    return { found, through: 0 };
  }

  rememberKey(app: number, tenant: string, key: string, digest: string): void {
    this.#sql.exec("INSERT INTO submissions VALUES (?, ?, ?, ?)", app, tenant, key, digest);
  }

  submittedWith(tenant: string, key: string): { app: number; digest: string } | undefined {
    const query = "SELECT app, digest FROM submissions WHERE tenant = ? AND key = ?";
    return this.#sql.exec<{ app: number; digest: string }>(query, tenant, key).toArray()[0];
  }

  forget(id: number): void {
    this.#sql.exec("DELETE FROM apps WHERE id = ?", id);
    this.#sql.exec("DELETE FROM submissions WHERE app = ?", id);
  }
}
