/** Finished applications, and the idempotency keys with which applications were submitted. */
import { appSerial } from "../../protocol/ids.ts";
import type { App } from "../../protocol/schemas/apps.ts";
import { splitText } from "./rows.ts";

export class AppHistory {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  add(app: App): void {
    for (const [part, body] of splitText(JSON.stringify(app)).entries()) {
      const row = [appSerial(app.id), part, app.tenant, app.state, app.finishedAt, body];
      this.#sql.exec("INSERT INTO apps VALUES (?, ?, ?, ?, ?, ?)", ...row);
    }
  }

  find(id: number): App | undefined {
    const parts = this.#sql.exec<{ body: string }>("SELECT body FROM apps WHERE id = ? ORDER BY part", id).toArray();
    return parts.length === 0 ? undefined : JSON.parse(parts.map(({ body }) => body).join(""));
  }

  /** Ids below `before`, newest first. */
  list(before: number, limit: number, tenant: string | undefined, state: string | undefined): number[] {
    const filters = Object.entries({ tenant, state }).filter(([, value]) => value !== undefined);
    const conditions = filters.map(([column]) => `AND ${column} = ?`).join(" ");
    const query = `SELECT id FROM apps WHERE id < ? AND part = 0 ${conditions} ORDER BY id DESC LIMIT ?`;
    return this.#sql
      .exec<{ id: number }>(query, before, ...filters.map(([, value]) => value), limit)
      .toArray()
      .map(({ id }) => id);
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
