/** `heddle deploy`. Only a Worker that does not exist is ever sent a secret. */
import { noteOverride } from "../commands/login.ts";
import { dashboardLink } from "../connect.ts";
import { load, save } from "../saved.ts";
import { type Format, note, show } from "../terminal.ts";
import { type Access, awaitAccess, roleOf } from "./access.ts";
import { configFor } from "./config.ts";
import { Keys } from "./keys.ts";
import { Wrangler } from "./wrangler.ts";

export interface DeployFlags extends Format {
  name?: string;
  dryRun?: boolean;
  wait: number;
}

export async function deploy(flags: DeployFlags): Promise<void> {
  const config = configFor(import.meta.dirname, flags.name);
  const wrangler = new Wrangler(config);
  try {
    if (!flags.dryRun) return await publish(wrangler, config.name, flags);
    wrangler.rehearse();
    show(flags, { name: config.name, dryRun: true }, () => [`${config.name} is fit to deploy. Nothing was sent.`]);
  } finally {
    wrangler.close();
  }
}

async function publish(wrangler: Wrangler, name: string, flags: DeployFlags): Promise<void> {
  const keys = new Keys(wrangler.chooseAccount(), name);
  const secrets = wrangler.secretNames();
  const isNew = secrets === undefined;
  if (isNew) keys.prepareSecret();
  else if (!secrets.includes("HEDDLE_SECRET"))
    throw new Error(
      `The account has a Worker named ${name} without a HEDDLE_SECRET, so not Heddle's. Give another --name.`,
    );

  try {
    const url = addressOf(wrangler.deploy(isNew ? keys.newSecretPath : undefined));
    const access = await awaitAccess(url, keys, isNew, flags.wait);
    if (access === undefined) {
      const next = `Its secret is unchanged, and is not on this computer. Sign in with \`heddle login ${url}\`.`;
      return show(flags, { name, url, isNew, signedIn: false }, () => [`Deployed ${url}.`, next]);
    }
    announce({ name, url, isNew, signedIn: await signIn(url, access.token) }, access, keys, flags);
  } catch (error) {
    if (keys.newSecret !== undefined)
      note(`The new secret is safe in ${keys.newSecretPath}. Run the same command again to finish.`);
    throw error;
  }
}

/** The first target that is a whole host: `https://HOST`, or `HOST (custom domain…)`. A route is only a pattern. */
export function addressOf(targets: string[]): string {
  const hosts = targets.map((target) => /^https:\/\/([^\s/*]+)$|^(\S+) \(custom domain/.exec(target));
  const found = hosts.find((match) => match !== null);
  if (found !== undefined) return `https://${found[1] ?? found[2]}`;
  throw new Error("The Worker was deployed, but has neither a workers.dev address nor a custom domain.");
}

/** A login to another server may hold the only copy of its token, and one that works here was someone's choice. */
async function signIn(url: string, token: string): Promise<boolean> {
  const login = load("login");
  if (login !== undefined && login.url !== url) return false;
  if (login === undefined || (await roleOf(url, login.token, login.cluster)) === undefined)
    save("login", { url, token, cluster: "default" });
  return true;
}

interface Deployed {
  name: string;
  url: string;
  isNew: boolean;
  signedIn: boolean;
}

function announce(deployed: Deployed, { token, adminToken, joinToken }: Access, keys: Keys, flags: Format): void {
  const { url, isNew, signedIn } = deployed;
  const secretFile = token === keys.secret ? keys.secretPath : undefined;
  const dashboard = dashboardLink({ url, token: adminToken });
  const join = `curl -fsSO ${url}/heddle-agent.mjs && HEDDLE_URL=${url} HEDDLE_TOKEN=${joinToken} node heddle-agent.mjs`;
  show(flags, { ...deployed, secretFile, dashboard, join, joinToken }, () => [
    `Deployed ${url}${signedIn ? ", and signed in" : ""}.${isNew ? "" : " Its secret is unchanged."}`,
    ...(secretFile === undefined ? [] : [`The secret is in ${secretFile}. Keep a copy: Cloudflare cannot show it.`]),
    "",
    "Dashboard:",
    `  ${dashboard}`,
    "",
    "Join a machine. As root on Linux, add `install` at the end to make it a service:",
    `  ${join}`,
  ]);
  if (signedIn) noteOverride(url);
  else
    note(
      `You are still signed in to ${load("login")?.url}. To switch, run \`heddle login ${url}\` and paste the secret.`,
    );
}
