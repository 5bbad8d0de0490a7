import { Config, type ConfigDocument } from "../protocol/schemas/config.ts";
import { UserDocument } from "./document.ts";

/** The configuration as it was written, once it has passed its schema. */
export async function readConfigFile(file: string): Promise<{ config: ConfigDocument; document: UserDocument }> {
  const document = await UserDocument.read(file);
  document.check(Config);
  return { config: document.value as ConfigDocument, document };
}
