/** An error's class does not survive a call between objects, so this is known by its words. */
export const NEWER_FORMAT = "which is newer than this Heddle; deploy the newer one";

/** For an object's constructor, so that no call and no alarm touches what a later release has stored. */
export function checkFormat(what: string, stored: number, newestKnown: number): void {
  if (stored > newestKnown) throw new Error(`this ${what} is stored in format ${stored}, ${NEWER_FORMAT}`);
}
