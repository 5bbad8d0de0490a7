import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { MockCloudflare } from "../support/cloudflare/mock.ts";
import { ROOT } from "../support/command.ts";
import { User } from "./user.ts";

const PROGRAM = `
import { type App, Heddle, nodeTransport } from "heddle/client";

export async function submit(url: string, token: string): Promise<App["state"]> {
  const heddle = new Heddle({ url, token, transport: nodeTransport });
  const resources = { cpuMillis: 100, memoryMiB: 64 };
  const { id } = await heddle.submitApp({ name: "typed", asks: [{ name: "one", count: 1, resources, launch: { command: ["true"] } }] });
  return (await heddle.wait(id)).state;
}

// @ts-expect-error The types are real ones, and not \`any\`.
export const state: App["state"] = "asleep";
`;

/** Gives the address and token of the cluster, which is left running. */
async function expectWorkingCommand(user: User, heddle: string) {
  const dev = await user.start([heddle, "dev", "--json", "--port", "0"]).firstLine<{ url: string; token: string }>();
  expect(await user.run([heddle, "run", "--memory", "64Mi", "--", "echo", "hello"])).toBe("hello\n");
  const page = await fetch(dev.url);
  expect(page.headers.get("Content-Security-Policy")).toContain("default-src 'self'");
  const parts = [...(await page.text()).matchAll(/(?:src|href)="(?!#|data:)([^"]+)"/g)].map(([, path = ""]) => path);
  expect(parts.join()).toContain("main.js");
  for (const path of [...parts, "/docs"]) expect((await fetch(new URL(path, dev.url))).status, path).toBe(200);
  return dev;
}

async function expectWorkingPackage(user: User) {
  const { url, token } = await expectWorkingCommand(user, join(user.project, "node_modules/.bin/heddle"));
  writeFileSync(join(user.project, "program.ts"), PROGRAM);
  for (const [module, moduleResolution] of [
    ["esnext", "bundler"],
    ["nodenext", "nodenext"],
  ]) {
    const compilerOptions = { module, moduleResolution, target: "es2022", strict: true, types: [] };
    writeFileSync(join(user.project, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["program.ts"] }));
    await user.run([`${ROOT}node_modules/.bin/tsc`]);
  }
  const script = `console.log(await (await import("./program.js")).submit("${url}", "${token}"))`;
  expect(await user.run(["node", "--input-type=module", "--eval", script])).toBe("succeeded\n");
}

async function cloudflareFor(user: User) {
  const cloudflare = await MockCloudflare.start(user.dir);
  onTestFinished(() => cloudflare.stop());
  return { cloudflare, env: { ...cloudflare.environment(user.dir), PATH: user.env.PATH } };
}

test("a tarball holds only what runs, and works and deploys once the clone is gone", async () => {
  const user = new User();
  mkdirSync(join(user.clone, "dist/dashboard"), { recursive: true });
  for (const stale of ["dist/chunk-STALE.js", "dist/dashboard/STALE.js", ".dev.vars"])
    writeFileSync(join(user.clone, stale), "");
  const [{ filename, files }] = JSON.parse(
    await user.run(["npm", "pack", "--json", "--pack-destination", user.dir], { cwd: user.clone }),
  );
  const paths: string[] = files.map(({ path }: { path: string }) => path);
  expect(paths.filter((path) => path.includes("STALE") || !/^(dist|docs)\//.test(path)).sort()).toEqual([
    "LICENSE",
    "README.md",
    "package.json",
  ]);
  rmSync(user.clone, { recursive: true });

  await user.run(["npm", "install", join(user.dir, filename)]);
  await expectWorkingPackage(user);
  const { env } = await cloudflareFor(user);
  const deployed = await user.run(["node_modules/.bin/heddle", "deploy", "--json"], { env });
  expect(JSON.parse(deployed)).toMatchObject({ isNew: true, signedIn: true });
});

test("it installs from a git URL", async () => {
  const user = new User();
  await user.run(["npm", "install", "--allow-git=all", `git+${pathToFileURL(user.clone)}`]);
  await expectWorkingPackage(user);
});

test("it installs globally from a git URL by the manual's command, to which npm's own way is pointed", async () => {
  const user = new User();
  const url = `git+${pathToFileURL(user.clone)}`;
  const env = { npm_config_allow_git: "all" };
  const direct = await user.start(["npm", "install", "--global", url], { env }).result;
  expect(direct).toMatchObject({ code: 1, stderr: expect.stringContaining("npm pack") });

  const [documented = ""] =
    /npm install --global [^`]*GIT_URL[^`]*/.exec(readFileSync(`${ROOT}docs/install.md`, "utf8")) ?? [];
  await user.run(["sh", "-c", documented.replace("git+GIT_URL", url)], { env });
  await expectWorkingCommand(user, join(user.prefix, "bin/heddle"));
});

test("plain wrangler deploys a fresh clone, and builds the dashboard itself", async () => {
  const user = new User();
  const { cloudflare, env } = await cloudflareFor(user);
  const secret = "a-secret-that-is-only-for-this-test";
  writeFileSync(join(user.clone, ".dev.vars"), `HEDDLE_SECRET=${secret}\n`);
  const wrangler = ["node", `${ROOT}node_modules/wrangler/bin/wrangler.js`, "deploy", "--secrets-file", ".dev.vars"];
  // The build installs packages, so it needs the real npm settings and its registry.
  await user.run(wrangler, { cwd: user.clone, env: { ...env, HOME: process.env.HOME, NODE_OPTIONS: undefined } });
  expect(await (await fetch(cloudflare.edgeUrl)).text()).toContain("main.js");
  const totals = await fetch(`${cloudflare.edgeUrl}/v1/clusters/default`, {
    headers: { Authorization: `Bearer ${secret}` },
  });
  expect(totals.status).toBe(200);
});
