import { styleText } from 'node:util';

const STYLES = ['bold', 'dim', 'red', 'green', 'yellow', 'blue', 'magenta', 'cyan'] as const;

export type Colors = Record<(typeof STYLES)[number], (text: string) => string>;

export function createColors(isEnabled: boolean): Colors {
  const entries = STYLES.map((style) => [
    style,
    (text: string): string => (isEnabled ? styleText(style, text, { validateStream: false }) : text),
  ]);
  return Object.fromEntries(entries) as Colors;
}
