/** Applications and containers are numbered from 1 in each cluster. On the wire the number has a prefix. */

export function appId(serial: number): string {
  return `app-${serial}`;
}

export function containerId(serial: number): string {
  return `c-${serial}`;
}

/** 0, which nothing has, for text that is not an application's id. */
export function appSerial(id: string): number {
  return /^app-[1-9]\d{0,14}$/.test(id) ? Number(id.slice(4)) : 0;
}

/** 0, which nothing has, for text that is not a container's id. */
export function containerSerial(id: string): number {
  return /^c-[1-9]\d{0,14}$/.test(id) ? Number(id.slice(2)) : 0;
}

/** The id of the deployment's secret when it is used as a token. */
export const ROOT_TOKEN_ID = "root";

/** The ask of a managed master's own container. No user's ask can have this name. */
export const MASTER_ASK = "@master";
