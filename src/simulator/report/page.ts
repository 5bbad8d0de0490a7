/** A report, and the one HTML file that shows it. The file needs nothing else, and may load nothing. */
import { type Markup, markup } from "./markup.ts";
import { drawPlot, type Plot } from "./plot.ts";

export interface Report {
  readonly title: string;
  /** What was replayed, by name. */
  readonly setting: Record<string, string>;
  readonly headlines: readonly { readonly value: string; readonly meaning: string }[];
  /** The first row holds the columns' names. */
  readonly table: readonly (readonly string[])[];
  readonly plots: readonly Plot[];
}

const STYLE = markup`
body { max-width: 760px; margin: 2.5rem auto; padding: 0 1rem; font: 15px/1.5 Helvetica, Arial, sans-serif; color: #111827; background: #fff }
h1 { font-size: 1.7rem; margin: 0 }
h2 { font-size: 1.15rem; margin: 2.2rem 0 0.6rem }
.headlines { display: flex; flex-wrap: wrap; gap: 0.8rem; margin: 1.4rem 0 }
.headlines p { flex: 1 1 11rem; margin: 0; padding: 0.8rem 1rem; border-radius: 6px; background: #f0f6fa; color: #374151 }
.headlines strong { display: block; font-size: 1.9rem; color: #0072b2 }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 0.3rem 0.5rem; border-bottom: 1px solid #e5e7eb; text-align: right }
th:first-child, td:first-child { text-align: left }
svg { display: block; width: 100%; margin-top: 2rem }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.2rem 1.5rem }
dt { color: #4b5563 }
dd { margin: 0; overflow-wrap: anywhere }
pre { padding: 0.8rem 1rem; border-radius: 6px; background: #f3f4f6; overflow-x: auto }
`;

/** `config` is the cluster's configuration, as text. */
export function renderPage({ title, setting, headlines, table, plots }: Report, config: string): string {
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title>
<style>${STYLE}</style>
<h1>${title}</h1>
<div class="headlines">${headlines.map(({ value, meaning }) => markup`<p><strong>${value}</strong> ${meaning}</p>`)}</div>
${renderTable(table)}
${plots.map(drawPlot)}
<h2>What was replayed</h2>
<dl>${Object.entries(setting).map(([name, value]) => markup`<dt>${name}</dt><dd>${value}</dd>`)}</dl>
<h2>Configuration</h2>
<pre>${config}</pre>
</html>
`.source;
}

function renderTable([names = [], ...rows]: Report["table"]): Markup {
  return markup`<table>
<tr>${names.map((name) => markup`<th>${name}</th>`)}</tr>
${rows.map((cells) => markup`<tr>${cells.map((cell) => markup`<td>${cell}</td>`)}</tr>`)}
</table>`;
}
