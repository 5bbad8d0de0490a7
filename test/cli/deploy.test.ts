/** The real wrangler, against a mock of Cloudflare's API that runs what it is sent. */
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { configFor } from "../../src/cli/deploy/config.ts";
import { addressOf } from "../../src/cli/deploy/deploy.ts";
import { Heddle } from "../../src/client/index.ts";
import { MockCloudflare } from "../support/cloudflare/mock.ts";
import { Command, ROOT } from "../support/command.ts";
import { scratchFolder } from "../support/scratch.ts";

const URL = "https://heddle.lab.workers.dev";

async function given() {
  const dir = scratchFolder();
  const cloudflare = await MockCloudflare.start(dir);
  onTestFinished(() => cloudflare.stop());
  function computer(name: string) {
    const home = join(dir, name);
    const settings = join(home, ".config", "heddle");
    mkdirSync(settings, { recursive: true });
    const heddle = (args: string[], env = {}) =>
      new Command(args, { cwd: home, env: { ...cloudflare.environment(home), ...env } }).result;
    const deploy = async (args: string[] = [], env = {}) => {
      const result = await heddle(["deploy", "--json", ...args], env);
      expect(result.code, result.stderr).toBe(0);
      return { ...JSON.parse(result.stdout), printed: result.stdout + result.stderr };
    };
    const filesWith = (text: string) =>
      readdirSync(home, { recursive: true, encoding: "utf8" })
        .map((path) => join(home, path))
        .filter((path) => statSync(path).isFile() && readFileSync(path).includes(text))
        .sort();
    return { home, login: join(settings, "login.json"), heddle, deploy, filesWith };
  }
  const secret = (name = "heddle") => cloudflare.workers.get(name)?.secrets.HEDDLE_SECRET ?? "none";
  const client = (token: string) => new Heddle({ url: cloudflare.edgeUrl, token });
  return { dir, cloudflare, computer, secret, client };
}

const tokenIn = (link: string) => new URLSearchParams(link.split("#")[1]).get("token") ?? "";

test("a first deployment makes a secret, waits for its name, signs in and prints a line that joins a machine", async () => {
  const { dir, cloudflare, computer, secret, client } = await given();
  const laptop = computer("laptop");
  cloudflare.edge.coldAnswers = 2;
  const deployed = await laptop.deploy();
  expect(deployed).toMatchObject({ name: "heddle", url: URL, isNew: true, signedIn: true });
  expect(deployed.printed).toContain(`Waiting for ${URL}`);

  expect(secret()).toMatch(/^[0-9a-f]{64}$/);
  expect(deployed.printed).not.toContain(secret());
  expect(laptop.filesWith(secret())).toEqual([deployed.secretFile]);
  expect((await laptop.heddle(["dashboard"])).stdout).toBe(`${deployed.dashboard}\n`);
  for (const path of laptop.filesWith(secret())) expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(readdirSync(laptop.home).filter((name) => name.startsWith("heddle-deploy"))).toEqual([]);
  expect(Object.keys(cloudflare.uploads[0]?.modules ?? {})).toEqual(["worker.js"]);

  expect(await client(tokenIn(deployed.dashboard)).whoami()).toMatchObject({ role: "admin" });
  expect(await client(deployed.joinToken).whoami()).toMatchObject({ role: "join", tenants: "*" });
  for (const page of ["/", "/docs"]) {
    const { headers } = await fetch(cloudflare.edgeUrl + page);
    expect(headers.get("Content-Type")).toContain("text/html");
    expect(headers.get("Content-Security-Policy")).toContain("default-src 'self'");
  }
  expect(await (await fetch(`${cloudflare.edgeUrl}/nothing`)).json()).toMatchObject({ code: "not-found" });

  const line = `${deployed.join.replaceAll(URL, cloudflare.edgeUrl)} --json --name joined --data ${dir}/agent`;
  const machine = new Command(["-c", line], {
    program: ["sh"],
    cwd: computer("machine").home,
    env: { PATH: process.env.PATH },
  });
  expect(await machine.firstLine()).toMatchObject({ name: "joined" });
  expect(await laptop.heddle(["run", "--memory", "64Mi", "--", "echo", "hello"])).toMatchObject({
    code: 0,
    stdout: "hello\n",
  });
});

test("deploying again sends no secret, from this computer or from one that lacks it", async () => {
  const { cloudflare, computer, secret, client } = await given();
  const [laptop, other] = [computer("laptop"), computer("other")];
  const first = await laptop.deploy();
  const original = secret();

  const fromOther = await other.deploy([], { HEDDLE_SECRET: "x".repeat(40), CLOUDFLARE_ENV: "staging" });
  expect(fromOther).toMatchObject({ url: URL, isNew: false, signedIn: false });
  expect(existsSync(other.login)).toBe(false);

  // The same tokens are shown again, unless they were revoked.
  const root = client(original);
  for await (const { id, role } of root.tokens()) if (role === "join") await root.revokeToken(id);
  const again = await laptop.deploy();
  expect(again).toMatchObject({ isNew: false, signedIn: true, dashboard: first.dashboard });
  expect(await client(again.joinToken).whoami()).toMatchObject({ role: "join" });

  expect(
    cloudflare.uploads.map(({ metadata }) => metadata.bindings.find(({ name }) => name === "HEDDLE_SECRET")?.type),
  ).toEqual(["secret_text", "inherit", "inherit"]);
  expect(readFileSync(first.secretFile, "utf8")).toBe(`${original}\n`);
});

const tokensOf = async (root: Heddle) => (await root.listTokens()).items.map(({ name }) => name).sort();

test("`dashboard` never puts a deployment's secret in a link, and makes one token for all its links", async () => {
  const { computer, secret, client } = await given();
  const laptop = computer("laptop");
  expect((await laptop.heddle(["deploy"])).stdout).toContain("Keep a copy");
  const link = async () => (await laptop.heddle(["dashboard"], { HEDDLE_TOKEN: secret() })).stdout.trim();
  const first = await link();
  expect(await client(tokenIn(first)).whoami()).toMatchObject({ role: "admin", name: "heddle dashboard" });
  expect(await link()).toBe(first);

  const root = client(secret());
  for await (const { id } of root.tokens()) await root.revokeToken(id);
  expect(await client(tokenIn(await link())).whoami()).toMatchObject({ name: "heddle dashboard" });
});

test("an admin token that is named root does not replace the secret that this computer keeps", async () => {
  const { computer, secret, client } = await given();
  const laptop = computer("laptop");
  const { secretFile } = await laptop.deploy();
  const { token } = await client(secret()).createToken({ role: "admin", name: "root" });
  expect((await laptop.heddle(["deploy"], { HEDDLE_SECRET: token })).code).toBe(0);
  expect(readFileSync(secretFile, "utf8").trim()).toBe(secret());
});

test("an upgrade from a fresh home, as in CI, makes, prints and keeps no token", async () => {
  const { computer, secret, client } = await given();
  await computer("laptop").deploy();
  const ci = computer("ci");
  const { printed: _, ...deployed } = await ci.deploy([], { HEDDLE_SECRET: secret() });
  expect(deployed).toEqual({ name: "heddle", url: URL, isNew: false, signedIn: false });
  expect(await tokensOf(client(secret()))).toHaveLength(2);
  expect(ci.filesWith(secret())).toEqual([]);
});

test("during a rotation the new secret is kept, and only tokens that outlast it are shown and saved", async () => {
  const { cloudflare, computer, secret, client } = await given();
  const laptop = computer("laptop");
  const { secretFile } = await laptop.deploy();
  const [old, next] = [secret(), "n".repeat(40)];
  const setSecrets = (secrets: object) => Object.assign(cloudflare.workers.get("heddle") ?? {}, { secrets });
  setSecrets({ HEDDLE_SECRET: next, HEDDLE_SECRET_PREVIOUS: old });

  const unaware = await laptop.heddle(["deploy"]);
  expect(unaware.stdout).toContain("HEDDLE_SECRET set to the new");
  expect(unaware.stdout).not.toMatch(/Keep a copy|token=/i);
  const rotated = await laptop.deploy([], { HEDDLE_SECRET: next });
  // A shell that still has the old one does not undo it.
  await laptop.deploy([], { HEDDLE_SECRET: old });
  expect(readFileSync(secretFile, "utf8")).toBe(`${next}\n`);
  const login = readFileSync(laptop.login, "utf8");
  expect(login).toContain(tokenIn(rotated.dashboard));

  setSecrets({ HEDDLE_SECRET: "3".repeat(40), HEDDLE_SECRET_PREVIOUS: next });
  expect((await laptop.heddle(["deploy"])).stdout).toContain("HEDDLE_SECRET set to the new");

  setSecrets({ HEDDLE_SECRET: next });
  const { stdout } = await laptop.heddle(["deploy"]);
  expect(stdout).toContain(rotated.dashboard);
  expect(stdout).not.toContain("Keep a copy");
  expect(await client(rotated.joinToken).whoami()).toMatchObject({ role: "join" });
  expect(laptop.filesWith(old)).toEqual([]);
}, 180_000);

test("a failure after the upload loses no secret, and a login to another server is kept", async () => {
  const { cloudflare, computer, secret } = await given();
  const laptop = computer("laptop");
  const login = JSON.stringify({ url: "https://other.example.com", token: "the-only-copy" });
  writeFileSync(laptop.login, login);

  cloudflare.refusing = /^POST .*\/subdomain$/;
  const failed = await laptop.heddle(["deploy"]);
  const original = secret();
  expect(failed).toMatchObject({ code: 1, stdout: "" });
  expect(failed.stderr).toContain(`The new secret is safe in ${laptop.filesWith(original)[0]}.`);

  cloudflare.refusing = undefined;
  cloudflare.edge.coldAnswers = 1;
  const silent = await laptop.heddle(["deploy", "--wait", "0s"]);
  expect(silent).toMatchObject({ code: 1, stderr: expect.stringContaining("deployed, but does not answer yet") });

  const finished = await laptop.deploy();
  expect(secret()).toBe(original);
  expect(laptop.filesWith(original)).toEqual([finished.secretFile]);
  expect(finished).toMatchObject({
    signedIn: false,
    printed: expect.stringContaining("still signed in to https://other"),
  });
  expect(readFileSync(laptop.login, "utf8")).toBe(login);
});

test("a Worker that was deleted comes back with another secret, which may be a given one", async () => {
  const { cloudflare, computer, secret } = await given();
  const laptop = computer("laptop");
  const chosen = "a-$ecret-from-the-vault-of-a-ci-system";
  await laptop.deploy(["--name", " Staging "], { HEDDLE_SECRET: `${chosen}\r\n` });
  expect(secret("staging")).toBe(chosen);

  cloudflare.workers.clear();
  const { url, secretFile } = await laptop.deploy(["--name", "staging"]);
  expect(url).toBe("https://staging.lab.workers.dev");
  expect(laptop.filesWith(chosen)).toEqual([]);
  expect(laptop.filesWith(secret("staging"))).toEqual([secretFile]);
});

test.for<[string, (cloudflare: MockCloudflare) => unknown, object, string]>([
  ["nobody is signed in to Cloudflare", () => {}, { CLOUDFLARE_API_TOKEN: undefined }, "not signed in to Cloudflare"],
  ["there are two accounts", ({ accounts }) => accounts.push({ id: "b".repeat(32), name: "Home" }), {}, "b (Home)"],
  ["the secrets cannot be listed", (mock) => Object.assign(mock, { refusing: /secrets$/ }), {}, "Cannot tell whether"],
  [
    "the name is another Worker's",
    ({ workers }) => workers.set("heddle", { secrets: {}, classes: [] }),
    {},
    "another --name",
  ],
  ["the given secret is short", () => {}, { HEDDLE_SECRET: "hunter2" }, "32 or more"],
])("nothing is changed when %s", async ([, arrange, env, message]) => {
  const { cloudflare, computer } = await given();
  arrange(cloudflare);
  const result = await computer("laptop").heddle(["deploy"], env);
  expect(result).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(message) });
  expect(cloudflare.calls.filter((call) => !call.startsWith("GET"))).toEqual([]);
});

test("a dry run needs no account, and makes no secret", async () => {
  const { cloudflare, computer } = await given();
  const laptop = computer("laptop");
  expect(await laptop.deploy(["--dry-run"], { CLOUDFLARE_API_TOKEN: undefined })).toMatchObject({ dryRun: true });
  expect(cloudflare.calls).toEqual([]);
  expect(readdirSync(join(laptop.login, ".."))).toEqual([]);
});

test("deployments in one account do not share a tenant's request rate", () => {
  const ids = [undefined, "heddle", "staging", "trial"].map(
    (name) => configFor(`${ROOT}dist`, name).ratelimits[0]?.namespace_id,
  );
  expect(ids[0]).toBe(ids[1]);
  expect(new Set(ids).size).toBe(3);
});

test("a deployment under another name takes none of the configured routes", () => {
  const built = scratchFolder();
  const routes = { route: "example.com/*", routes: [{ pattern: "h.example.com", custom_domain: true }] };
  const config = { ...configFor(`${ROOT}dist`), ...routes, workers_dev: false };
  writeFileSync(join(built, "wrangler.json"), JSON.stringify(config));
  expect(configFor(built, "heddle")).toMatchObject(routes);
  expect(configFor(built, "staging")).toMatchObject({ route: undefined, routes: undefined, workers_dev: true });
});

test("the address is a whole host, never a route's pattern", () => {
  expect(addressOf(["example.com/heddle/*", "h.example.com (custom domain)"])).toBe("https://h.example.com");
  expect(() => addressOf(["https://example.com/*"])).toThrow("neither a workers.dev address nor a custom domain");
});
