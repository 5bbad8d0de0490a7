import { relative } from "node:path";
import type { Plugin } from "esbuild";

/** Commander imports this module whole, for a feature that is not used here, and it takes a tenth of `heddle --help`. */
const ON_FIRST_USE =
  '/* @__PURE__ */ new Proxy({}, { get: (_, name) => process.getBuiltinModule("node:child_process")[name] })';

/**
 * To import one of Node's modules is to read every one of its exports, and so to load all that they would otherwise
 * load only on demand. That is a fifth of what the command adds to Node's own start. With this, a bundle reads only the
 * exports that it uses.
 */
export const DIRECT_BUILTINS: Plugin = {
  name: "direct-builtins",
  setup(build): void {
    const namespace = "builtin";
    build.onResolve({ filter: /^node:/ }, ({ path, kind, importer }) =>
      // A copy for each importer lies in that one's chunk, where a shared one would be another file to load.
      kind === "import-statement" ? { path, namespace, suffix: `?${relative(".", importer)}` } : undefined,
    );
    build.onLoad({ filter: /./, namespace }, async ({ path }) => {
      const names = Object.keys(await import(path)).filter((name) => name !== "default");
      // A call that is marked pure is dropped if nothing uses it, where reading a property would be kept.
      const lines = [
        `const builtin = /* @__PURE__ */ process.getBuiltinModule("${path}");`,
        `export default ${path === "node:child_process" ? ON_FIRST_USE : "builtin"};`,
        ...names.map((name) => `const _${name} = /* @__PURE__ */ Reflect.get(builtin, "${name}");`),
        `export { ${names.map((name) => `_${name} as ${name}`).join(", ")} };`,
      ];
      return { contents: lines.join("\n") };
    });
  },
};
