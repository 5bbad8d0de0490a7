/** A YAML or JSON file that someone wrote, whose errors name the line. */
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import {
  type Document,
  isMap,
  isNode,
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
    if (!isRefusal(result)) return result as T;
    if (valueAt(this.value, result.path) === null && result.detail.endsWith("received null"))
      throw this.fault(result.path, "has no value: give one, or leave it out");
    throw this.#at(this.#offset(result.path), result.detail);
  }

  fault(path: Path, message: string): Error {
    return this.#at(this.#offset(path), invalid(path, message).detail);
  }

  /**
   * YAML guesses a value's type from its look, and the schema knows better. Where text is wanted, `1.10` stays `1.10`;
   * where a number is, `"3"` is 3.
   */
  conform(schema: z.ZodType): void {
    const asTyped = this.#yaml.clone();
    visit(asTyped, {
      Scalar: (_, scalar) => {
        if (typeof scalar.value === "number" || typeof scalar.value === "boolean") scalar.value = scalar.source;
      },
    });
    const texts: unknown = asTyped.toJS();
    for (const issue of schema.safeParse(this.value).error?.issues ?? []) {
      const meant = meaningOf(valueAt(texts, issue.path), issue);
      if (meant !== undefined)
        Reflect.set(Object(valueAt(this.value, issue.path.slice(0, -1))), issue.path.at(-1) ?? "", meant);
    }
  }

  /** The server's refusal of a field of this document, with that field's line. */
  locate(error: unknown): unknown {
    const field = error instanceof HeddleError ? error.problem.field : undefined;
    if (field === undefined) return error;
    return this.#at(this.#offset(pathOf(field, this.value)), (error as Error).message);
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

function valueAt(root: unknown, path: Path): unknown {
  return path.reduce((value, part) => Reflect.get(Object(value), part), root);
}

/** What the text says in the type that the schema wants. Nothing if it does not plainly say anything. */
function meaningOf(text: unknown, issue: z.core.$ZodIssue): unknown {
  // Such as an `env:` whose last entry was taken out.
  if (text === null && issue.code === "invalid_type" && issue.expected === "record") return {};
  if (typeof text !== "string") return undefined;
  const word = text.trim().toLowerCase();
  if (issue.code === "invalid_value") return word;
  if (issue.code === "invalid_union") return text;
  if (issue.code !== "invalid_type") return undefined;
  if (issue.expected === "string") return text;
  if (issue.expected === "number") return /^[+-]?\d+$/.test(word) ? Number(word) : undefined;
  if (issue.expected !== "boolean" || !/^(true|yes|on|false|no|off)$/.test(word)) return undefined;
  return ["true", "yes", "on"].includes(word);
}

/** As much of a field such as `asks[0].resources` as the value has. Names may have dots, so only its keys can split it. */
function pathOf(field: string, value: unknown): string[] {
  const dotted = `${field.replace(/\[(\d+)\]/g, ".$1")}.`;
  const keys = typeof value === "object" && value !== null ? Object.keys(value) : [];
  const [key] = keys.filter((name) => dotted.startsWith(`${name}.`)).sort((a, b) => b.length - a.length);
  return key === undefined ? [] : [key, ...pathOf(dotted.slice(key.length + 1, -1), valueAt(value, [key]))];
}

/** The parser's message, unless that speaks of YAML's grammar or of the parser's own interface. */
function reword({ code, message, pos }: YAMLError, source: string): string {
  if (code === "MULTIPLE_DOCS") return "a file holds one document";
  if (code !== "MULTILINE_IMPLICIT_KEY") return message;
  const [line = ""] = source.slice(pos[0], pos[0] + 60).split("\n");
  return `expected "key: value", but found "${line.replaceAll("\u00a0", "<no-break space>")}"`;
}
