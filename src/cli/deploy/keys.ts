/** What this computer keeps of one deployment. Cloudflare never shows a secret again, so this may be the only copy. */
import { randomBytes } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { environment } from "../connect.ts";
import { readTrimmed, writePrivately } from "../private-file.ts";
import { savedPath } from "../saved.ts";

export class Keys {
  /** The secret that the Worker last accepted, as plain text. */
  readonly secretPath: string;
  /** A secret that is about to be uploaded, or may have been. It is the very file that wrangler reads. */
  readonly newSecretPath: string;
  /** During a rotation, the secret that it replaces. */
  readonly #previousPath: string;
  readonly #dir: string;

  constructor(account: string, name: string) {
    this.#dir = join(dirname(savedPath("login")), "deployments", `${name}.${encodeURIComponent(account)}`);
    this.secretPath = join(this.#dir, "secret");
    this.newSecretPath = join(this.#dir, "new-secret.json");
    this.#previousPath = join(this.#dir, "previous-secret");
  }

  /** Whether this computer made the deployment, or has been given its folder. */
  get areKept(): boolean {
    return existsSync(this.#dir);
  }

  /** It is on disk before it is sent. One from an earlier try is used again, in case that try got through. */
  prepareSecret(): void {
    const given = environment("HEDDLE_SECRET");
    if (given !== undefined && !USABLE_SECRET.test(given))
      throw new Error("HEDDLE_SECRET needs 32 or more ASCII characters and no space. Unset it to have one made.");
    if (given === undefined && this.newSecret !== undefined) return;
    const HEDDLE_SECRET = given ?? randomBytes(32).toString("hex");
    writePrivately(this.newSecretPath, JSON.stringify({ HEDDLE_SECRET }));
  }

  get newSecret(): string | undefined {
    const text = readTrimmed(this.newSecretPath);
    return text && JSON.parse(text).HEDDLE_SECRET;
  }

  get secret(): string | undefined {
    return readTrimmed(this.secretPath);
  }

  /** The Worker has accepted the new secret. */
  confirm(secret: string): void {
    writePrivately(this.secretPath, `${secret}\n`);
    rmSync(this.newSecretPath, { force: true });
  }

  get previousSecret(): string | undefined {
    return readTrimmed(this.#previousPath);
  }

  /** The tokens that the old secret signed will end with it, so they are not shown again. */
  replace(secret: string): void {
    // Both are accepted during a rotation, so the one given might be the older. Neither may be lost.
    writePrivately(this.#previousPath, `${this.secret ?? ""}\n`);
    for (const role of ["admin", "join"]) rmSync(join(this.#dir, `${role}-token`), { force: true });
    writePrivately(this.secretPath, `${secret}\n`);
  }

  /** Whether `replace` has been called since the last rotation ended. */
  get isReplaced(): boolean {
    return existsSync(this.#previousPath);
  }

  endRotation(): void {
    rmSync(this.#previousPath, { force: true });
  }

  /** The token that was last printed for this role. */
  token(role: string): string | undefined {
    return readTrimmed(join(this.#dir, `${role}-token`));
  }

  keepToken(role: string, token: string): void {
    writePrivately(join(this.#dir, `${role}-token`), `${token}\n`);
  }
}

const USABLE_SECRET = /^[!-~]{32,}$/;
