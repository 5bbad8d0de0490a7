import { readdirSync, readFileSync } from "node:fs";

/** The licences of the packages that the given files belong to. Most ask that their text goes with any copy. */
export function licencesOf(bundledFiles: string[]): string {
  const folders = new Set(bundledFiles.flatMap((file) => /^[^:]*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [
      `${name} ${version} (${license})`,
      ...files.map((file) => readFileSync(`${folder}/${file}`, "utf8").trim()),
    ];
  });
  return [["Heddle's bundles include these packages."], ...notices]
    .map((parts) => `${parts.join("\n\n")}\n`)
    .join("\n---\n\n");
}
