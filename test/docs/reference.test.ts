import { existsSync, readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';
import { DOCS_URL, generateReferencePages } from '../../scripts/reference.ts';
import { generateSettingsTable } from '../../scripts/reference-settings.ts';
import { type AnySchema, getFieldSchemas } from '../../src/api/schema/inspect.ts';
import { configSchema } from '../../src/spec/config/schema.ts';

const PAGES = [
  ...['README.md', 'CHANGELOG.md', 'examples/README.md'],
  ...readdirSync('docs', { recursive: true }).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];

const readProse = (page: string) => readFileSync(page, 'utf8').replace(/^```.*?^```/gms, '');

function listAnchors(page: string) {
  const headings = readProse(page).match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

it.each(Object.entries(generateReferencePages()))('docs/%s is current: if not, `npm run reference`', (name, text) => {
  expect(readFileSync(new URL(name, DOCS_URL), 'utf8')).toBe(text);
});

it('the configuration table lists exactly the keys that the controller reads', () => {
  const documentedKeys = generateSettingsTable().match(/(?<=^\| `)[^`]+/gm) ?? [];
  const listKeys = (schema: AnySchema, prefix: string): string[] =>
    Object.entries(getFieldSchemas(schema) ?? {}).flatMap(([name, fieldSchema]) =>
      documentedKeys.includes(prefix + name) || !getFieldSchemas(fieldSchema)
        ? prefix + name
        : listKeys(fieldSchema, `${prefix}${name}.`),
    );
  expect(documentedKeys.toSorted()).toEqual(listKeys(configSchema, '').toSorted());
});

it('every link in the manual resolves to an existing file and heading', () => {
  const brokenLinks = PAGES.flatMap((page) =>
    [...readProse(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? path.join(path.dirname(page), file) : page;
      return existsSync(target) && (!anchor || listAnchors(target).includes(anchor)) ? [] : `${page}: ${link}`;
    }),
  );
  expect(brokenLinks).toEqual([]);
});

it("the README's table lists every page", () => {
  const readme = readProse('README.md');
  expect(PAGES.filter((page) => page.startsWith('docs/') && !readme.includes(`](${page}) |`))).toEqual([]);
});
