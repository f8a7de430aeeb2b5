// Operations on JSON text that preserve number literals and key order.
import { tryParseJson } from '../../api/json/values.ts';
import { copyText, recordSteps } from '../../expr/budget.ts';

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{},:]|[^\s"[\]{},:]+/g;

/** Like `tryParseJson`, but charged to the budget. */
export function parseJson(text: string): unknown {
  recordSteps(text.length / 4);
  return tryParseJson(text);
}

/** Escapes the characters that Go's encoding/json escapes in every string. */
export function escapeLikeGo(json: string): string {
  return json.replace(/[<>&\u2028\u2029]/g, (match) => `\\u${match.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function compactJson(json: string): string {
  return escapeLikeGo((json.match(TOKEN) ?? []).join(''));
}

/** Splits a valid JSON list into its elements, or an object into alternating keys and values, without whitespace. */
export function splitJson(json: string): string[] {
  recordSteps(json.length);
  const parts: string[] = [];
  let depth = 0;
  let part = '';
  for (const [token] of json.matchAll(TOKEN)) {
    if (token === ']' || token === '}') depth--;
    if (depth > 1 || (depth === 1 && token !== ',' && token !== ':')) part += token;
    else if (part) {
      parts.push(copyText(part));
      part = '';
    }
    if (token === '[' || token === '{') depth++;
  }
  return parts;
}
