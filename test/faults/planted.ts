/** Faults to plant in the production code as it is bundled. A simulation that misses one of them proves little. */
import type { Edit } from "./bundle.ts";

export const PLANTED: Record<string, Edit> = {};
