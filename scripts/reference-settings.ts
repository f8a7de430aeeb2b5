// Generates the settings table from the declarations and doc comments in src/api/config.ts.
import path from 'node:path';
import * as ts from 'typescript/ast';
import { API } from 'typescript/sync';

const SOURCE_FILE = path.resolve(import.meta.dirname, '../src/api/config.ts');
const TYPE_DESCRIPTIONS: Record<string, string> = { string: 'text', number: 'number', boolean: 'true or false' };

function getMembers(type: ts.Node | undefined, file: ts.SourceFile): readonly ts.TypeElement[] {
  if (!type) return [];
  if (ts.isTypeLiteralNode(type) || ts.isInterfaceDeclaration(type)) return type.members;
  if (ts.isIntersectionTypeNode(type)) return type.types.flatMap((part) => getMembers(part, file));
  return getMembers(findInterface(type.getText(), file), file);
}

function findInterface(name: string, file: ts.SourceFile): ts.Node | undefined {
  return file.statements.find((statement) => ts.isInterfaceDeclaration(statement) && statement.name.text === name);
}

function describeType(type: ts.TypeNode | undefined): string {
  if (type && ts.isUnionTypeNode(type)) return type.getText().replaceAll("'", '`').replaceAll(' |', ',');
  return TYPE_DESCRIPTIONS[type?.getText() ?? ''] ?? 'map';
}

/** A field with a doc comment is one row. A field without one is expanded into its nested fields. */
function buildRows(type: ts.Node | undefined, prefix: string, file: ts.SourceFile): string[] {
  return getMembers(type, file)
    .filter(ts.isPropertySignatureDeclaration)
    .flatMap((field) => {
      const key = prefix + field.name.getText();
      const comment = ts.getJSDocCommentsAndTags(field).find(ts.isJSDoc);
      if (!comment) return buildRows(field.type, `${key}.`, file);
      const findTag = (name: string): ts.JSDocTag | undefined =>
        comment.tags?.find(({ tagName }) => tagName.text === name);
      const [defaultValue, description] = [findTag('default'), comment].map((part) =>
        (ts.getTextOfJSDocComment(part?.comment) ?? '').replaceAll('\n', ' ').trim(),
      );
      return findTag('internal')
        ? []
        : `| \`${key}\` | ${describeType(field.type)} | ${defaultValue} | ${description} |`;
    });
}

export function generateSettingsTable(): string {
  using compiler = new API();
  const file = compiler.createSourceFileFromFile(SOURCE_FILE).sourceFile;
  const rows = buildRows(findInterface('ControllerConfig', file), '', file);
  return ['| Key | Value | Default | Meaning |', '|---|---|---|---|', ...rows].join('\n');
}
