import prettyMilliseconds from 'pretty-ms';

const dateTimeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const numberFormat = new Intl.NumberFormat();

export function formatDuration(durationMs: number): string {
  return durationMs < 1
    ? '0s'
    : prettyMilliseconds(durationMs, { unitCount: 2, secondsDecimalDigits: durationMs < 10_000 ? 1 : 0 });
}

export function formatTime(epochMs: number): string {
  return dateTimeFormat.format(epochMs);
}

export function formatNumber(count: number): string {
  return numberFormat.format(count);
}

export function formatCount(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Server messages are in CLI style, without an initial capital or a final period. */
export function toSentence(message: string): string {
  return message.charAt(0).toUpperCase() + message.slice(1) + (message.endsWith('.') ? '' : '.');
}
