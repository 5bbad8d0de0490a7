/** A table in a CSV file, plain or gzipped, whose faults name the file and the line. */
import { CsvError, parse } from "csv-parse/sync";
import { quoted, readLines } from "./lines.ts";

const SEPARATORS = [",", ";", "\t", "|"];
const HEADER_WITHIN_LINES = 20;
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

export class Row<Column extends string> {
  readonly line: number;
  readonly #file: string;
  readonly #positions: Record<Column, number>;
  readonly #cells: string[];

  constructor(file: string, line: number, positions: Record<Column, number>, cells: string[]) {
    this.line = line;
    this.#file = file;
    this.#positions = positions;
    this.#cells = cells;
  }

  text(column: Column): string {
    const text = this.#cells[this.#positions[column]]?.trim();
    if (!text) throw this.fault(`${column} is empty`);
    return text;
  }

  /** A spreadsheet may have put `unit` after it. */
  number(column: Column, least: number, most: number, unit = ""): number {
    const written = this.text(column);
    const text = written.endsWith(unit) ? written.slice(0, written.length - unit.length).trimEnd() : written;
    if (!DECIMAL.test(text)) {
      const hint = /\d,\d/.test(text) ? "a comma could mean decimals or thousands; " : "";
      throw this.fault(`${column} is ${quoted(written)}: ${hint}write a plain number, such as 1024 or 0.5`);
    }
    const value = Number(text);
    if (value < least || value > most) throw this.fault(`${column} is ${text}, and must be from ${least} to ${most}`);
    return value;
  }

  fault(message: string): Error {
    return new Error(`${this.#file}:${this.line}: ${message}`);
  }
}

/** The header is the first line that names all of `columns`, in any order. Other columns are passed over. */
export async function readRows<Column extends string>(
  file: string,
  columns: readonly Column[],
  onRow: (row: Row<Column>) => void,
): Promise<void> {
  const lines = await readLines(file);
  const { line, delimiter, names } = findHeader(file, lines.slice(0, HEADER_WITHIN_LINES), columns);
  const repeated = columns.find((column) => names.indexOf(column) !== names.lastIndexOf(column));
  if (repeated !== undefined) throw new Error(`${file}:${line}: two columns are named ${repeated}`);
  const positions = Object.fromEntries(columns.map((column) => [column, names.indexOf(column)]));
  let lastLine = line - 1;
  const onRecord = (cells: string[], position: { lines: number }): null => {
    lastLine = line - 1 + position.lines;
    if (lastLine === line || cells.every((cell) => cell === "")) return null;
    const row = new Row(file, lastLine, positions as Record<Column, number>, cells);
    if (cells.slice(names.length).some((cell) => cell !== ""))
      throw row.fault(`it has ${cells.length} values, and the header has ${names.length}`);
    onRow(row);
    return null;
  };
  try {
    const options = { delimiter, trim: true, relax_column_count: true, relax_quotes: true };
    parse(lines.slice(line - 1).join("\n"), { ...options, on_record: onRecord });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new Error(`${file}:${lastLine + 1}: a quoted value does not end where it should`);
  }
}

function findHeader(
  file: string,
  lines: string[],
  columns: readonly string[],
): { line: number; delimiter: string; names: string[] } {
  const candidates = lines.flatMap((content, i) =>
    SEPARATORS.map((delimiter) => {
      const [cells = []] = parse(content, { delimiter, trim: true, skip_records_with_error: true });
      const names = cells.map((cell) =>
        cell
          .trim()
          .toLowerCase()
          .replace(/[\s-]+/g, "_"),
      );
      return { line: i + 1, delimiter, names, missing: columns.filter((column) => !names.includes(column)) };
    }),
  );
  const best = candidates.reduce((a, b) => (b.missing.length < a.missing.length ? b : a));
  if (best.missing.length === 0) return best;
  throw new Error(`${file}:${best.line}: the header lacks ${best.missing.join(", ")}; it needs ${columns.join(", ")}`);
}
