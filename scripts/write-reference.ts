// `npm run reference`
import { writeFile } from 'node:fs/promises';
import { DOCS_URL, generateReferencePages } from './reference.ts';

for (const [name, text] of Object.entries(generateReferencePages())) await writeFile(new URL(name, DOCS_URL), text);
