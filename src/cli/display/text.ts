/** Text on its way to a terminal: made harmless, measured, shortened and coloured. */
import { styleText } from "node:util";
import measure from "fast-string-truncated-width";

/** What output is laid out for. */
export interface Screen {
  columns: number;
  hasColour: boolean;
}

/** A pipe or a file, in which nothing is cut or coloured. */
const PLAIN: Screen = { columns: Infinity, hasColour: false };

/** Lays itself out for a screen. Its lines are printed as they are, so it has to make them printable. */
export type Layout = (screen: Screen) => string[];

/** A line of anybody's text, or a layout. */
export type Block = string | Layout;

export type Style = "bold" | "dim" | "green" | "yellow" | "red";

export function screenOf({ isTTY, columns }: NodeJS.WriteStream): Screen {
  if (!isTTY) return PLAIN;
  // A terminal whose size was never set says that it has no columns.
  return { columns: columns || Infinity, hasColour: !process.env.NO_COLOR && process.env.TERM !== "dumb" };
}

export function render(blocks: Block[], screen: Screen = PLAIN): string[] {
  return blocks.flatMap((block) => (typeof block === "string" ? printable(block) : block(screen)));
}

export function indented(block: Block): Layout {
  return (screen) => render([block], { ...screen, columns: screen.columns - 2 }).map((line) => `  ${line}`);
}

/** With an empty line between them, leaving out those that are empty. */
export function paragraphs(...parts: Block[][]): Block[] {
  return parts.filter((part) => part.length > 0).flatMap((part, i) => (i === 0 ? part : ["", ...part]));
}

export function paint(text: string, style: Style | undefined, { hasColour }: Screen): string {
  return hasColour && style !== undefined ? styleText(style, text, { validateStream: false }) : text;
}

/** Control characters, and those that reorder text, could forge a line or drive the terminal. */
const UNSAFE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

export function printable(text: string): string {
  return text.replace(UNSAFE, (character) =>
    character < " " ? JSON.stringify(character).slice(1, -1) : unicodeEscape(character),
  );
}

export function jsonLine(data: unknown): string {
  return `${JSON.stringify(data).replace(UNSAFE, unicodeEscape)}\n`;
}

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** In a terminal's columns, of which an ideograph or an emoji takes two. */
export function widthOf(text: string): number {
  // Nearly every cell is ASCII, and a table of nodes has tens of thousands.
  return /[^ -~]/.test(text) ? measure(text).width : text.length;
}

/** Ends it with an ellipsis if it is too wide, and never inside a character. */
export function shorten(text: string, columns: number): string {
  if (widthOf(text) <= columns) return text;
  let kept = "";
  let width = 0;
  for (const { segment } of new Intl.Segmenter().segment(text)) {
    width += widthOf(segment);
    if (width >= columns) break;
    kept += segment;
  }
  return `${kept}…`;
}
