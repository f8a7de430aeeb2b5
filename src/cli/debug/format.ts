// Formats user-supplied values for a terminal.
import truncate from 'cli-truncate';
import type { Change } from '../../replay/json-diff.ts';
import { sanitizeText } from '../terminal/text.ts';

const MAX_VALUE_WIDTH = 400;
/** The number of characters of common prefix printed before the first difference of two long values. */
const CONTEXT_LENGTH = 30;
const MAX_CHANGE_WIDTH = 120;

export function truncateValue(text: string, columns: number = MAX_VALUE_WIDTH): string {
  // Slice first: computing the display width is slow, and a value can be megabytes long.
  return truncate(sanitizeText(text.slice(0, columns * 8)), columns);
}

export function formatChange({ path, before: oldValue, after: newValue }: Change): string {
  const [oldText = 'absent', newText = 'absent'] = [oldValue, newValue].map((value): string | undefined =>
    JSON.stringify(value),
  );
  let prefixLength = 0;
  while (prefixLength < oldText.length && oldText[prefixLength] === newText[prefixLength]) prefixLength++;
  const isLong = Math.max(oldText.length, newText.length) > MAX_CHANGE_WIDTH;
  const startIndex = isLong ? Math.max(prefixLength - CONTEXT_LENGTH, 0) : 0;
  const formatSide = (text: string): string =>
    truncateValue((startIndex ? '…' : '') + text.slice(startIndex), MAX_CHANGE_WIDTH);
  return `${truncateValue(path)}: ${formatSide(oldText)} → ${formatSide(newText)}`;
}

/** Formats the first `limit` items, followed by the number omitted. */
export function formatFirstItems<T>(items: T[], limit: number, formatItem: (item: T) => string | string[]): string[] {
  const overflow = items.length > limit ? [`… and ${items.length - limit} more; -o json prints all`] : [];
  return [...items.slice(0, limit).flatMap(formatItem), ...overflow];
}
