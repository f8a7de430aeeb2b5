// Node names for text that is not encrypted. They contain only the author's step names and loop indexes.
import { getShortNodeName } from '../../api/node-names.ts';

/** The engine removes parentheses from an item's text. */
const LOOP_ITEM = /\((\d+):[^)]*\)?/g;
const UNSAFE_CHARACTER = /[^\w.()[\]-]/g;
const MAX_NAME_LENGTH = 200;

/** Keeps the end of a longer name, which identifies the step. The result is ASCII, and safe in a Markdown code span. */
export function sanitizeName(name: string, maxLength: number = MAX_NAME_LENGTH): string {
  return (name.length > maxLength ? `...${name.slice(3 - maxLength)}` : name).replace(UNSAFE_CHARACTER, '?');
}

/** For `wf[0].test(3:secret)[1].run`, returns `test(3).run`. */
export function formatStepName(nodeName: string, workflowName: string): string {
  return sanitizeName(getShortNodeName(nodeName.replace(LOOP_ITEM, '($1)'), workflowName));
}
