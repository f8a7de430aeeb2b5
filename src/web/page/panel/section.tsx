import type { ComponentChildren, VNode } from 'preact';
import type { DetailField } from '../../../replay/explanation.ts';

export function Fields({ fields }: { fields: DetailField[] }): VNode {
  return (
    <dl class="fields">
      {fields.map(({ label, value }, index) => (
        <div key={index}>
          <dt>{label}</dt>
          <dd>{value || <span class="muted">(empty)</span>}</dd>
        </div>
      ))}
    </dl>
  );
}

export function FieldSection({ title, fields }: { title: string; fields: DetailField[] }): VNode | null {
  return fields.length > 0 ? (
    <Section title={title}>
      <Fields fields={fields} />
    </Section>
  ) : null;
}

export function Section({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}
