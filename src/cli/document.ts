/** A YAML or JSON file that someone wrote, whose errors name the line. */
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import {
  type Document,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  stringify,
  visit,
  type YAMLError,
} from "yaml";
import type * as z from "zod";
import { HeddleError } from "../client/index.ts";
import { isRefusal } from "../protocol/problems.ts";
import { invalid, validate } from "../protocol/validation.ts";

export type Path = readonly PropertyKey[];

export function yamlLines(value: unknown): string[] {
  return stringify(value).trimEnd().split("\n");
}

export class UserDocument {
  value: unknown;
  readonly #name: string;
  readonly #lines = new LineCounter();
  readonly #yaml: Document;

  /** `-` is standard input. */
  static async read(file: string): Promise<UserDocument> {
    const name = file === "-" ? "standard input" : file;
    let text: string;
    try {
      const bytes = file === "-" ? await buffer(process.stdin) : readFileSync(file);
      text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    } catch (error) {
      const reason = error instanceof TypeError ? "it is not UTF-8 text; save it as UTF-8" : (error as Error).message;
      throw new Error(`Cannot read ${name}: ${reason}`);
    }
    return new UserDocument(name, text);
  }

  private constructor(name: string, text: string) {
    this.#name = name;
    const options = { lineCounter: this.#lines, prettyErrors: false, merge: true, stringKeys: true };
    const source = text.replace(/\r\n?/g, "\n");
    this.#yaml = parseDocument(source, options);
    const [fault] = [...this.#yaml.errors, ...this.#yaml.warnings];
    if (fault !== undefined) throw this.#at(fault.pos[0], reword(fault, source));
    this.value = this.#yaml.toJS();
    if (this.value === null) throw new Error(`${name} is empty`);
  }

  check<T>(schema: z.ZodType<T>): T {
    const result = validate(schema, this.value);
    if (isRefusal(result)) throw this.#at(this.#offset(result.path), result.detail);
    return result as T;
  }

  fault(path: Path, message: string): Error {
    return this.#at(this.#offset(path), invalid(path, message).detail);
  }

  /** Reads the numbers and booleans in the lists and maps of these names as they were typed: `1.10` stays `1.10`. */
  keepAsText(names: string[]): void {
    visit(this.#yaml, {
      Pair: (_, { key, value }) => {
        if (!isScalar(key) || !names.includes(String(key.value)) || !isCollection(value)) return;
        for (const item of value.items.map((entry) => (isPair(entry) ? entry.value : entry))) {
          if (isScalar(item) && item.value !== null) item.value = item.source;
        }
      },
    });
    this.value = this.#yaml.toJS();
  }

  /** The server's refusal of a field of this document, with that field's line. */
  locate(error: unknown): unknown {
    const field = error instanceof HeddleError ? error.problem.field : undefined;
    if (field === undefined) return error;
    return this.#at(this.#offset(field.match(/[^.[\]]+/g) ?? []), (error as Error).message);
  }

  /** The place of the longest part of the path that the file has. */
  #offset(path: Path): number {
    let node: unknown = this.#yaml.contents;
    let offset = this.#yaml.contents?.range?.[0] ?? 0;
    for (const part of path) {
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === part) : undefined;
      node = isSeq(node) ? node.items[Number(part)] : pair?.value;
      const start = pair?.key ?? node;
      if (isNode(start)) offset = start.range?.[0] ?? offset;
    }
    return offset;
  }

  #at(offset: number, message: string): Error {
    return new Error(`${this.#name}:${this.#lines.linePos(offset).line}: ${message}`);
  }
}

/** The parser's message, unless that speaks of YAML's grammar or of the parser's own interface. */
function reword({ code, message, pos }: YAMLError, source: string): string {
  if (code === "MULTIPLE_DOCS") return "a file holds one document";
  if (code !== "MULTILINE_IMPLICIT_KEY") return message;
  const [line = ""] = source.slice(pos[0], pos[0] + 60).split("\n");
  return `expected "key: value", but found "${line.replaceAll("\u00a0", "<no-break space>")}"`;
}
