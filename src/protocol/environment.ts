/** The variable that tells a process the port of this name. */
export function portVariable(name: string): string {
  return `HEDDLE_PORT_${name.toUpperCase().replaceAll("-", "_")}`;
}
