/** `heddle deploy`. Only a Worker that does not exist is ever sent a secret. */
import { dashboardLink, identify, noteOverride } from "../connect.ts";
import { load, save } from "../saved.ts";
import { type Format, note, show } from "../terminal.ts";
import { type Access, awaitAccess, type Lack } from "./access.ts";
import { configFor } from "./config.ts";
import { refreshBuild } from "./fresh-build.ts";
import { Keys } from "./keys.ts";
import { Wrangler } from "./wrangler.ts";

export interface DeployFlags extends Format {
  name?: string;
  dryRun?: boolean;
  wait: number;
}

export async function deploy(flags: DeployFlags): Promise<void> {
  refreshBuild(import.meta.dirname);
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
    const before = { newSecret: keys.newSecret, secret: keys.secret, adminToken: keys.token("admin") };
    const isRotating = secrets?.includes("HEDDLE_SECRET_PREVIOUS") ?? false;
    const access = await awaitAccess({ url, isNew, isRotating }, keys, flags.wait);
    if (typeof access === "string")
      return announceLack({ name, url, isNew, signedIn: await isSignedIn(url) }, access, flags);
    const signedIn = await signIn(url, access.adminToken, [before.secret, before.adminToken]);
    // This run may be finishing a first deployment that was interrupted.
    const isSecretNew = before.newSecret !== undefined && before.newSecret === keys.secret;
    announce({ name, url, isNew, signedIn }, access, isSecretNew, flags);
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

/**
 * A login to another server may hold the only copy of its token. One that works here was someone's choice, unless it
 * holds one of this deployment's `ownTokens`, which a rotation ends.
 */
async function signIn(url: string, token: string, ownTokens: (string | undefined)[]): Promise<boolean> {
  const login = load("login");
  if (login !== undefined && login.url !== url) return false;
  const isOwn = login?.cluster === "default" && ownTokens.includes(login.token);
  if (isOwn || !(await isSignedIn(url))) save("login", { url, token, cluster: "default" });
  return true;
}

async function isSignedIn(url: string): Promise<boolean> {
  const login = load("login");
  return login?.url === url && (await identify(login)) !== undefined;
}

interface Deployed {
  name: string;
  url: string;
  isNew: boolean;
  signedIn: boolean;
}

function announceLack(deployed: Deployed, lack: Lack, flags: Format): void {
  const { url, signedIn } = deployed;
  const signIn = signedIn ? [] : [`Sign in with \`heddle login ${url}\`.`];
  const next: Record<Lack, string[]> = {
    "no-folder": ["Its secret and tokens are unchanged.", ...signIn],
    "no-token": ["Its secret is unchanged, and is not on this computer.", ...signIn],
    "new-secret-unknown": ["Its secret is being rotated. Deploy again with HEDDLE_SECRET set to the new one."],
  };
  show(flags, deployed, () => [`Deployed ${url}.`, ...next[lack]]);
}

function announce(deployed: Deployed, access: Access, isSecretNew: boolean, flags: Format): void {
  const { url, signedIn } = deployed;
  const { secretFile, adminToken, joinToken } = access;
  const keep = isSecretNew ? " Keep a copy: Cloudflare cannot show it." : "";
  const dashboard = dashboardLink({ url, token: adminToken });
  const join = `curl -fsSO ${url}/heddle-agent.mjs && HEDDLE_URL=${url} HEDDLE_TOKEN=${joinToken} node heddle-agent.mjs`;
  show(flags, { ...deployed, secretFile, dashboard, join, joinToken }, () => [
    `Deployed ${url}${signedIn ? ", and signed in" : ""}.`,
    ...(secretFile === undefined ? [] : [`The secret is in ${secretFile}.${keep}`]),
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
      `You are still signed in to ${load("login")?.url}. To switch, run \`heddle login ${url}\` and paste the link's token.`,
    );
}
