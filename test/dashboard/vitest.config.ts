import { defineConfig } from "vitest/config";

/** Apart from `npm test`, because these need Chromium. */
export default defineConfig({
  test: {
    include: ["test/dashboard/*.test.ts"],
    testTimeout: 180_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
  },
});
