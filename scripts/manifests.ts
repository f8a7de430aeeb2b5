// Generates files in deploy/: the CRDs from the schemas, and plain manifests from the chart.
import path from 'node:path';
import { dump } from 'js-yaml';
import { buildCustomResourceDefinitions } from '../src/api/schema/crds.ts';
import { runProgram } from '../src/local/processes.ts';
import { createCondaInstaller, findProgram } from '../src/local/programs.ts';

export const DEPLOY_DIRECTORY = path.resolve(import.meta.dirname, '../deploy');
export const CHART_DIRECTORY = path.join(DEPLOY_DIRECTORY, 'chart');

const HEADER = '# Made by `npm run manifests`: do not edit.\n';
/** Values that an operator replaces. CRDs are excluded, since `kubectl delete` on them would delete every Workflow. */
const PLACEHOLDERS = {
  images: { controller: 'registry.example.com/tiphys/controller', executor: 'registry.example.com/tiphys/executor' },
  temporal: { address: 'temporal.example.com:7233' },
  crds: { install: false },
};

export function findHelm(): Promise<string> {
  return findProgram('helm', [createCondaInstaller('kubernetes-helm', 'helm')], console.error);
}

export function buildValueArguments(values: object): string[] {
  return Object.entries(values).map(([key, value]) => `--set-json=${key}=${JSON.stringify(value)}`);
}

/** Renders the chart for the namespace `argo`, without contacting a cluster. */
export async function renderChart(values: object, ...args: string[]): Promise<string> {
  const valueArguments = buildValueArguments({ ...PLACEHOLDERS, ...values });
  return runProgram(await findHelm(), [
    'template',
    'tiphys',
    CHART_DIRECTORY,
    '--namespace=argo',
    ...valueArguments,
    ...args,
  ]);
}

/** Removes blank lines, which differ between Helm versions. */
async function renderManifest(templates: string[], ...args: string[]): Promise<string> {
  const text = await renderChart({}, ...args, ...templates.map((name) => `--show-only=templates/${name}.yaml`));
  return `${HEADER}${text.replace(/^(# Source: .*)?\n/gm, '').trimEnd()}\n`;
}

/** Returns the contents by path relative to deploy/. */
export async function generateDeployFiles(): Promise<Record<string, string>> {
  const controllerTemplates = ['deployment', 'service', 'disruption-budget'];
  const definitions = { apiVersion: 'v1', kind: 'List', items: buildCustomResourceDefinitions() };
  return {
    'chart/files/crds.yaml': HEADER + dump(definitions, { noRefs: true }),
    'manifests/cluster-wide/rbac.yaml': await renderManifest(['rbac']),
    'manifests/cluster-wide/controller.yaml': await renderManifest(controllerTemplates),
    'manifests/namespaced/rbac.yaml': await renderManifest(['rbac'], '--set=namespaced=true'),
    'manifests/namespaced/controller.yaml': await renderManifest(controllerTemplates, '--set=namespaced=true'),
    'compose/chart.yaml': await renderManifest(
      ['rbac', 'settings', 'service'],
      `--values=${DEPLOY_DIRECTORY}/compose/values.yaml`,
    ),
  };
}
