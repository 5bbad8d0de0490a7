/** Defined by the build of the single-file agent. */
declare const IS_SINGLE_FILE: true | undefined;

/** The path of the single-file agent, if that is the program which is running. */
export const SINGLE_FILE = typeof IS_SINGLE_FILE === "undefined" ? undefined : import.meta.filename;
