import type { VNode } from 'preact';
import { useShortcuts } from '../hooks.ts';

export const SHORTCUTS_ID = 'shortcuts';

const SHORTCUTS = {
  '/': 'Search for a workflow or a node',
  'j k': 'Next or previous node',
  o: 'Expand or collapse the group',
  f: 'Next failed step',
  Esc: 'Clear the selection',
  'g t': 'Graph or timeline',
  '[ ]': 'Previous or next event',
  n: 'Jump to the latest state',
  '+ - 0': 'Zoom in, out, or to fit',
  '?': 'Show these shortcuts',
};

export function ShortcutHelp(): VNode {
  useShortcuts({ '?': (): void => void document.getElementById(SHORTCUTS_ID)?.togglePopover() });
  return (
    <section id={SHORTCUTS_ID} popover="auto" aria-label="Keyboard shortcuts">
      <h2>Keyboard shortcuts</h2>
      <dl>
        {Object.entries(SHORTCUTS).map(([keys, description]) => (
          <div key={keys}>
            <dt>
              {keys.split(' ').map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{description}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}
