import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { lockDirectory } from "../../src/agent/lock.ts";
import { scratchDir } from "./scratch.ts";

test("a directory has one holder, until it lets go or is killed", async () => {
  const dir = join(scratchDir(), "long".repeat(50));
  const unlock = await lockDirectory(dir);
  await expect(lockDirectory(dir)).rejects.toThrow(`${dir} is in use`);
  unlock();

  const module = JSON.stringify(new URL("../../src/agent/lock.ts", import.meta.url).href);
  const program = `await (await import(${module})).lockDirectory(process.argv[1]); console.log("held"); process.stdin.resume()`;
  const holder = spawn(process.execPath, ["--input-type=module", "-e", program, dir]);
  onTestFinished(() => holder.kill("SIGKILL"));
  await once(holder.stdout, "data");
  await expect(lockDirectory(dir)).rejects.toThrow("is in use");
  holder.kill("SIGKILL");
  await once(holder, "exit");
  (await lockDirectory(dir))();
});
