import type { Plugin } from "esbuild";

/**
 * To import one of Node's modules is to read every one of its exports, and so to load all that they would otherwise
 * load only on demand. That is a fifth of what the command adds to Node's own start. With this, a bundle reads only the
 * exports that it uses.
 */
export const DIRECT_BUILTINS: Plugin = {
  name: "direct-builtins",
  setup(build): void {
    const namespace = "builtin";
    build.onResolve({ filter: /^node:/ }, ({ path, kind }) =>
      kind === "import-statement" ? { path, namespace } : undefined,
    );
    build.onLoad({ filter: /./, namespace }, async ({ path }) => {
      const names = Object.keys(await import(path)).filter((name) => name !== "default");
      // A call that is marked pure is dropped if nothing uses it, where reading a property would be kept.
      const lines = [
        `const builtin = /* @__PURE__ */ process.getBuiltinModule("${path}");`,
        "export default builtin;",
        ...names.map((name) => `const _${name} = /* @__PURE__ */ Reflect.get(builtin, "${name}");`),
        `export { ${names.map((name) => `_${name} as ${name}`).join(", ")} };`,
      ];
      return { contents: lines.join("\n") };
    });
  },
};
