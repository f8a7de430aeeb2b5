// `tiphys run --stub STEP=FILE`
import { UserError } from '../../api/errors.ts';
import { getPlan, type Task } from '../../engine/index.ts';
import type { Stub } from '../../rerun/request.ts';
import type { AdmittedWorkflow } from '../../spec/admit.ts';
import { findNearestName } from '../../spec/diagnostics.ts';
import { findReachableTemplates } from '../manifests/reachable-templates.ts';
import type { ArtifactFile } from './artifact-files.ts';
import { findTaskDefinition, type StepDefinition } from './definitions.ts';
import { buildStepOutputs, readSuppliedOutputs } from './supplied-outputs.ts';

export interface StubSet {
  stubs: Stub[];
  files: ArtifactFile[];
  /** The stubbed tasks, whose templates do not run. */
  tasks: Set<Task | undefined>;
}

/** Returns every step or task whose dotted path ends with `stepPath`. */
function findStepDefinitions(admission: AdmittedWorkflow, stepPath: string): StepDefinition[] {
  const library = { workflowName: '', spec: admission.spec, stored: admission.stored };
  const graphs = findReachableTemplates(admission);
  const names = stepPath.split('.');
  let matches: StepDefinition[] = graphs.map((resolved) => ({ resolved, isResultRead: false }));
  for (const name of names)
    matches = matches.flatMap(({ resolved }) => (resolved && findTaskDefinition(library, resolved, name)) ?? []);
  if (matches.length > 0) return matches;
  const taskNames = graphs.flatMap(({ template }) => [...getPlan(template).taskPositions.keys()]);
  const suggestion = findNearestName(names.at(-1) ?? '', taskNames);
  const hint = suggestion ? `: did you mean "${suggestion}"?` : '';
  throw new UserError(`--stub: there is no step or task "${stepPath}"${hint}`);
}

/** Each of `assignments` is `STEP=FILE`, or `STEP` for a step that needs no outputs. */
export async function readStubs(assignments: string[], admission: AdmittedWorkflow): Promise<StubSet> {
  const stubSet: StubSet = { stubs: [], files: [], tasks: new Set() };
  for (const assignment of assignments) {
    const [step = '', file] = assignment.split(/=(.*)/s);
    const definitions = findStepDefinitions(admission, step);
    if (new Set(definitions.map(({ resolved }) => resolved?.template)).size > 1)
      throw new UserError(`--stub: "${step}" matches steps of several templates: qualify it as OUTER.${step}`);
    const suppliedOutputs = await readSuppliedOutputs(file);
    const isResultRead = definitions.some((definition) => definition.isResultRead);
    const { outputs, files } = buildStepOutputs(step, { ...definitions[0], isResultRead }, suppliedOutputs);
    stubSet.stubs.push({ step, outputs });
    stubSet.files.push(...files);
    for (const { task } of definitions) stubSet.tasks.add(task);
  }
  return stubSet;
}
