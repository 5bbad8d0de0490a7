/** A YAML or JSON file that someone wrote, whose errors name the line. */
import { createReadStream } from "node:fs";
import {
  type Document,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  parseDocument,
  stringify,
  visit,
  type YAMLError,
} from "yaml";
import type * as z from "zod";
import { HeddleError } from "../client/index.ts";
import { LIMITS } from "../protocol/limits.ts";
import { isRefusal } from "../protocol/problems.ts";
import { invalid, validate } from "../protocol/validation.ts";

export type Path = readonly PropertyKey[];

/** Well above what a request can carry, to leave room for comments and indentation. */
const MAX_MIB = 8;
const MAX_DEPTH = 50;
/** Every node and queue may share one anchor, but aliases of aliases must not multiply without end. */
const ALIASES = { maxAliasCount: 10_000 };

const READ_FAULTS: Record<string, string> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder",
  ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8 text; save it as UTF-8",
};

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
      const bytes = await readBounded(file === "-" ? process.stdin : createReadStream(file));
      text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      const reason = READ_FAULTS[code ?? ""] ?? message;
      throw new Error(`Cannot read ${name}: ${reason}`);
    }
    return new UserDocument(name, text);
  }

  private constructor(name: string, text: string) {
    this.#name = name;
    const options = { lineCounter: this.#lines, prettyErrors: false, merge: true, stringKeys: true };
    const source = text.replace(/\r\n?/g, "\n");
    const excess = excessIn(source);
    if (excess !== undefined) throw new Error(`${name}:${excess}`);
    this.#yaml = parseDocument(source, options);
    const [fault] = [...this.#yaml.errors, ...this.#yaml.warnings];
    if (fault !== undefined) throw this.#at(fault.pos[0], reword(fault, source));
    try {
      this.value = this.#yaml.toJS(ALIASES);
    } catch (error) {
      const { message } = error as Error;
      throw new Error(`${name}: ${message.startsWith("Excessive alias") ? "its aliases stand for too much" : message}`);
    }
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
    const texts: unknown = asTyped.toJS(ALIASES);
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

async function readBounded(stream: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream) {
    bytes += chunk.length;
    if (bytes > MAX_MIB * 2 ** 20) throw new Error(`it is larger than ${MAX_MIB} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The line and the cause, if the document has a shape that would take very long to build: each key is compared with all before it. */
function excessIn(source: string): string | undefined {
  let line = 1;
  const parser = new Parser(() => line++);
  for (const lexeme of new Lexer().lex(source)) {
    Array.from(parser.next(lexeme));
    if (parser.stack.length > MAX_DEPTH) return `${line}: it is nested more than ${MAX_DEPTH} deep`;
    const top = parser.stack.at(-1);
    const isMapping = top?.type === "block-map" || (top?.type === "flow-collection" && top.start.source === "{");
    if (isMapping && top.items.length > LIMITS.nodes + 1) return `${line}: a section has at most ${LIMITS.nodes} keys`;
  }
  return undefined;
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
