#!/usr/bin/env node
import { requireNewNode } from "./node-version.ts";

requireNewNode();
// Beside the code, where only those who could change that can plant anything, and not under sudo, which would leave root's
// files in a user's folder.
const { dirname } = import.meta;
if (process.getBuiltinModule("node:fs").statSync(dirname).uid === process.getuid?.())
  process.getBuiltinModule("node:module").enableCompileCache(`${dirname}/.compiled`);
void import("../main.ts");
