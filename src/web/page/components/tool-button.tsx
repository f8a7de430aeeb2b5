import type { LucideIcon } from 'lucide-preact';
import type { VNode } from 'preact';

interface Props {
  icon: LucideIcon;
  label: string;
  /** The equivalent keyboard shortcut. */
  shortcut: string;
  disabled?: boolean;
  popovertarget?: string;
  onClick?(): void;
}

export function ToolButton({ icon: Icon, label, shortcut, ...props }: Props): VNode {
  return (
    <button type="button" class="icon-button" aria-label={label} title={`${label} (${shortcut})`} {...props}>
      <Icon size={16} />
    </button>
  );
}
