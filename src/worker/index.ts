import { createApi } from "./api/app.ts";

export { Coordinator } from "./coordinator/coordinator.ts";
export { NodeObject } from "./node/node-object.ts";

export default createApi();
