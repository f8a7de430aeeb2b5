// Fixed size limits, which no flag changes.

export const MAX_FILE_BYTES = 16 * 1024 * 1024;
export const MAX_NESTING_DEPTH = 200;
/** In one file, with every alias expanded. */
export const MAX_VALUE_COUNT = 2_000_000;
export const MAX_CHARACTERS = 64 * 1024 * 1024;
/** Of one output result or parameter, as UTF-8. */
export const MAX_VALUE_BYTES = 1536 * 1024;
export const MAX_LOOP_ITEMS = 1_000_000;
/** All the templates that one workflow reaches through `templateRef`, and the resources that contain them. */
export const MAX_REFERENCED_BYTES = 16 * 1024 * 1024;
/** Nested template calls. */
export const MAX_CALL_DEPTH = 100;
/** The maximum delay of `setTimeout`. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
