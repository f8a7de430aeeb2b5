import { stripVTControlCharacters } from 'node:util';
import truncate from 'cli-truncate';
import { getShortNodeName } from '../../api/node-names.ts';

const LABEL_WIDTH = 48;

/** Returns `text` as one line without escape sequences or control characters. */
export function sanitizeText(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/\r?\n/g, ' ')
    .replace(/[^\P{Cc}\t]/gu, '');
}

/** A progress bar redraws its line after each carriage return, so only the last segment is returned. */
export function sanitizeLogLine(line: string): string {
  return sanitizeText(line.split('\r').findLast(Boolean) ?? '');
}

export function formatNodeLabel(nodeName: string, workflowName: string): string {
  return truncate(sanitizeText(getShortNodeName(nodeName, workflowName)), LABEL_WIDTH, { position: 'middle' });
}
