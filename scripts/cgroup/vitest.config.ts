import { defineConfig } from "vitest/config";

if (process.env.HEDDLE_TEST_GUEST !== "1")
  throw new Error("These tests change cgroups, so they run only in a guest kernel: npm run test:cgroup");

export default defineConfig({
  // The project is read-only in the guest.
  cacheDir: "/tmp/vite",
  test: {
    include: ["test/cgroup/**/*.test.ts"],
    // It would be kept in node_modules, and cleared whenever the lockfile has changed.
    fsModuleCache: false,
    // The guest has one CPU, whose shares some tests measure.
    fileParallelism: false,
    reporters: ["verbose", ["json", { outputFile: "/dev/exchange/report.json" }]],
    testTimeout: 240_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 120_000, interval: 50 } },
  },
});
