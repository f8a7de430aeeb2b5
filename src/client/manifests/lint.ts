import type { WorkflowBudget } from '../../api/limits/budget.ts';
import { checkDocuments, type SourceDiagnostic } from '../../spec/documents.ts';
import { ARGO_KINDS } from '../../spec/manifests.ts';
import { readSources } from './sources.ts';

export interface LintReport {
  /** True if there are no errors. Warnings are allowed. */
  valid: boolean;
  files: number;
  objects: number;
  problems: SourceDiagnostic[];
}

function isError({ severity }: SourceDiagnostic): boolean {
  return severity === 'error';
}

/** `paths` are files, directories or `-`. Finding no Argo object is an error, so a wrong path cannot pass. */
export async function lintFiles(paths: readonly string[], budget?: WorkflowBudget): Promise<LintReport> {
  const { sources, diagnostics: readErrors } = await readSources(paths);
  const documents = checkDocuments(sources, undefined, budget);
  const diagnostics = [...readErrors, ...documents.diagnostics];
  const kinds = documents.manifests.map(({ object }) => object.kind);
  const objectCount = kinds.filter((kind) => ARGO_KINDS.some((argoKind) => argoKind === kind)).length;
  if (objectCount === 0 && !diagnostics.some(isError)) {
    const message = `nothing to lint: no object has one of the kinds ${ARGO_KINDS.join(', ')}`;
    diagnostics.push({ file: paths[0] ?? '', line: 1, column: 1, severity: 'error', message });
  }
  return { valid: !diagnostics.some(isError), files: sources.length, objects: objectCount, problems: diagnostics };
}
