import type { BuildOptions } from "esbuild";

/** How the Worker's static assets are made. */
export const DASHBOARD_BUILD = {
  entryPoints: ["main.tsx", "index.html", "icon.svg", "_headers", "reference/docs.ts", "reference/docs.html"].map(
    (file) => `src/dashboard/${file}`,
  ),
  entryNames: "[name]",
  loader: { ".html": "copy", ".svg": "copy", "": "copy" },
  outdir: "dist/dashboard",
  bundle: true,
  format: "esm",
  target: "es2022",
  minify: true,
} satisfies BuildOptions;
