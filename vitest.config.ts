import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    projects: [
      { test: { name: "unit", include: ["test/{protocol,core}/**/*.test.ts"], testTimeout: 60_000 } },
      {
        // The objects and the API, inside workerd.
        plugins: [
          cloudflareTest({
            main: "test/worker/traced-worker.ts",
            wrangler: { configPath: "wrangler.toml" },
            miniflare: { bindings: { HEDDLE_SECRET: "a-secret-that-is-only-for-these-tests" } },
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
          include: ["test/{agent,client,cli,end-to-end}/**/*.test.ts"],
          testTimeout: 120_000,
          hookTimeout: 120_000,
          expect: { poll: { timeout: 30_000, interval: 20 } },
        },
      },
    ],
  },
});
