import { defineConfig } from "vitest/config";

/** These tests install packages, so they are not part of `npm test`. */
export default defineConfig({
  test: { include: ["test/package/*.test.ts"], testTimeout: 600_000, hookTimeout: 600_000, fileParallelism: false },
});
