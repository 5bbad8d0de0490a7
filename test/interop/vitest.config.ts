import { defineConfig } from "vitest/config";

/** Apart from `npm test`, because these need `promtool` and `systemd-analyze`, and install a generator from PyPI. */
export default defineConfig({
  test: { include: ["test/interop/*.test.ts"], testTimeout: 300_000, hookTimeout: 120_000 },
});
