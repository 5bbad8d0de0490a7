/** What `wrangler.toml` says, for the Worker as it is already built. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";

/** The settings that Heddle reads or changes. The others pass through. */
export interface WranglerConfig {
  name: string;
  account_id?: string;
  main: string;
  build?: unknown;
  no_bundle?: boolean;
  find_additional_modules?: boolean;
  route?: unknown;
  routes?: unknown;
  workers_dev?: boolean;
  assets: { directory: string };
  ratelimits: { namespace_id: string }[];
}

/** `built` is the folder that the build wrote. */
export function configFor(built: string, name?: string): WranglerConfig {
  const config: WranglerConfig = JSON.parse(readFileSync(join(built, "wrangler.json"), "utf8"));
  return {
    ...config,
    main: join(built, "worker.js"),
    build: undefined,
    no_bundle: true,
    find_additional_modules: false,
    assets: { ...config.assets, directory: join(built, "dashboard") },
    ...(name !== undefined && name !== config.name && renamed(config, name)),
  };
}

function renamed({ ratelimits }: WranglerConfig, name: string): Partial<WranglerConfig> {
  // The Workers of an account that give the same id share their counts.
  const ownId = (id: string): string => String(1 + (crc32(`${name} ${id}`) % 1_000_000_000));
  return {
    name,
    ratelimits: ratelimits.map((limit) => ({ ...limit, namespace_id: ownId(limit.namespace_id) })),
    // The routes are the configured Worker's, and deploying them would take its traffic.
    route: undefined,
    routes: undefined,
    workers_dev: true,
  };
}
