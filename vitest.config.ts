import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";

// wrangler.toml requires the secret, and wrangler takes it from the environment.
process.env.HEDDLE_SECRET = "a-secret-that-is-only-for-these-tests";

export default defineConfig({
  test: {
    // Several tests plant failures, whose logs would bury the results.
    silent: "passed-only",
    projects: [
      { test: { name: "unit", include: ["test/{protocol,core,simulator}/**/*.test.ts"], testTimeout: 60_000 } },
      {
        // The objects and the API, inside workerd.
        plugins: [
          cloudflareTest({
            main: "test/worker/traced-worker.ts",
            wrangler: { configPath: "wrangler.toml" },
          }),
        ],
        test: {
          name: "worker",
          include: ["test/worker/**/*.test.ts"],
          testTimeout: 60_000,
          expect: { poll: { timeout: 20_000, interval: 10 } },
        },
      },
      {
        // Real processes and sockets.
        test: {
          name: "system",
          include: ["test/{agent,client,cli,end-to-end,faults,stored}/**/*.test.ts"],
          testTimeout: 120_000,
          hookTimeout: 120_000,
          expect: { poll: { timeout: 30_000, interval: 20 } },
        },
      },
    ],
  },
});
