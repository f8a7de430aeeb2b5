import { Search } from 'lucide-preact';
import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { useShortcuts } from '../hooks.ts';

interface Props {
  label: string;
  text: string;
  onChange(text: string): void;
  onEnter(): void;
}

export function SearchBox({ label, text, onChange, onEnter }: Props): VNode {
  const inputRef = useRef<HTMLInputElement>(null);
  useShortcuts({ '/': (): void => inputRef.current?.focus() });
  function handleKeyDown({ key }: KeyboardEvent): void {
    if (key === 'Enter') onEnter();
    if (key === 'Enter' || key === 'Escape') inputRef.current?.blur();
  }
  return (
    <label class="search">
      <Search size={14} />
      <input
        ref={inputRef}
        type="search"
        aria-label={label}
        placeholder={label}
        value={text}
        onInput={(event): void => onChange(event.currentTarget.value)}
        onKeyDown={handleKeyDown}
      />
      <kbd>/</kbd>
    </label>
  );
}

export function isSearchMatch(query: string, ...texts: (string | undefined)[]): boolean {
  const text = texts.join(' ').toLowerCase();
  return query.split(' ').every((word) => text.includes(word.toLowerCase()));
}
