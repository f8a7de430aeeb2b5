// Validates deploy/ and docker-compose.yml with the programs that read them. Installing those requires root.
import { mkdtemp, readFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { loadAll } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import {
  CHART_DIRECTORY,
  DEPLOY_DIRECTORY,
  findHelm,
  generateDeployFiles,
  renderChart,
} from '../../../scripts/manifests.ts';
import { createAptInstaller, findProgram } from '../../../src/local/programs.ts';
import { parseConfig } from '../../../src/spec/config/parse.ts';
import { loadTemporalSettings } from '../../../src/temporal/client/connection-settings.ts';
import { ensureCondaTool } from '../../support/tools.ts';
import { CLUSTER_DIR, runCommand } from '../support/commands.ts';
import { ALERTS_FILE, alertRules, queries } from '../support/monitoring.ts';

async function renderObjects(values: object, ...args: string[]) {
  const objects = loadAll(await renderChart(values, ...args)).filter(Boolean);
  const filterByKind = (kind: string) => objects.filter((object) => object.kind === kind);
  return { objects, filterByKind, pod: filterByKind('Deployment')[0].spec.template };
}

describe('the chart', () => {
  test('has been rendered by `npm run manifests` since it last changed', async () => {
    for (const [name, text] of Object.entries(await generateDeployFiles())) {
      expect(await readFile(path.join(DEPLOY_DIRECTORY, name), 'utf8'), name).toBe(text);
    }
  });

  test("has the package's version", async () => {
    expect(await runCommand(await findHelm(), ['show', 'chart', CHART_DIRECTORY])).toContain(
      `appVersion: ${manifest.version}\n`,
    );
  });

  test.each([
    [{ replica: 3 }, 'replica'],
    [{ temporal: { address: 'https://temporal:7233' } }, 'address'],
    [{ images: { controller: 'ours', executor: '' } }, 'executor'],
  ])('rejects %j', async (values, field) => {
    await expect(renderChart(values)).rejects.toThrow(field);
  });

  test("passes Temporal's credentials in the form that the controller reads", async () => {
    const secrets = { apiKeySecret: 'cloud', clientCertificateSecret: 'client', authoritySecret: 'authority' };
    const { pod } = await renderObjects({ temporal: { address: 'temporal:7233', serverName: 'frontend', ...secrets } });
    const [{ env, volumeMounts }] = pod.spec.containers;
    const directory = await mkdtemp(path.join(CLUSTER_DIR, 'chart-'));
    for (const { secret } of pod.spec.volumes.find(({ name }) => name === volumeMounts[0].name).projected.sources)
      for (const item of secret.items) await writeFile(path.join(directory, item.path), `${secret.name}/${item.key}`);
    const variables = env.map(({ name, value, valueFrom }) => [
      name,
      value?.replace(volumeMounts[0].mountPath, directory) ??
        `${valueFrom.secretKeyRef.name}/${valueFrom.secretKeyRef.key}`,
    ]);
    expect(loadTemporalSettings({}, Object.fromEntries(variables)).connection).toMatchObject({
      apiKey: 'cloud/api-key',
      tls: {
        serverNameOverride: 'frontend',
        serverRootCACertificate: new TextEncoder().encode('authority/ca.crt'),
        clientCertPair: {
          crt: new TextEncoder().encode('client/tls.crt'),
          key: new TextEncoder().encode('client/tls.key'),
        },
      },
    });
  });

  test('creates the ConfigMap only if settings are set, and restarts pods only for startup settings', async () => {
    const [defaults, withLiveSetting, withStartupSetting] = await Promise.all(
      [{}, { parallelism: 2_000_000 }, { instanceID: 'blue' }].map((settings) => renderObjects({ settings })),
    );
    expect(defaults.filterByKind('ConfigMap')).toEqual([]);
    expect(parseConfig(withLiveSetting.filterByKind('ConfigMap')[0].data).config).toMatchObject({
      parallelism: 2_000_000,
    });
    expect(withLiveSetting.pod).toEqual(defaults.pod);
    expect(withStartupSetting.pod).not.toEqual(defaults.pod);
  });

  test('sets no user ID, and selects Linux nodes', async () => {
    const { pod } = await renderObjects({ nodeSelector: { pool: 'system' } });
    expect(pod.spec.securityContext).toEqual({ runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } });
    expect(pod.spec.nodeSelector).toEqual({ 'kubernetes.io/os': 'linux', pool: 'system' });
  });

  test('passes sharedCaches as flags', async () => {
    const { pod } = await renderObjects({ sharedCaches: ['a', '*'] });
    expect(pod.spec.containers[0].args).toEqual(expect.arrayContaining(['--shared-cache=a', '--shared-cache=*']));
  });

  test('has no cluster-scoped objects when managedNamespace is set', async () => {
    const { objects, filterByKind, pod } = await renderObjects({ managedNamespace: 'team' });
    expect(objects.filter(({ metadata }) => !metadata.namespace)).toEqual([]);
    const podCreatorRoles = filterByKind('Role').filter(({ rules }) =>
      rules.some(({ resources, verbs }) => resources.includes('pods') && verbs.includes('create')),
    );
    expect(podCreatorRoles.map(({ metadata }) => metadata.namespace)).toEqual(['team']);
    expect(pod.spec.containers[0].args).toContain('--managed-namespace=team');
  });

  test('omits the CRDs that --api-versions lists', async () => {
    const { filterByKind } = await renderObjects(
      { crds: { install: true } },
      '--api-versions=argoproj.io/v1alpha1/Workflow',
    );
    const kinds = filterByKind('CustomResourceDefinition').map(({ spec }) => spec.names.kind);
    expect(kinds).toHaveLength(7);
    expect(kinds).not.toContain('Workflow');
  });

  test("scrapes the configured port, and alerts on that scrape's job", async () => {
    const monitoring = { podMonitor: true, alerts: true, dashboard: true, labels: { release: 'prometheus' } };
    const { filterByKind, pod } = await renderObjects({
      monitoring,
      settings: { metricsConfig: { port: 9191, secure: false } },
    });
    expect(pod.spec.containers[0].ports).toContainEqual({ name: 'metrics', containerPort: 9191 });
    expect(filterByKind('PodMonitor')[0].metadata.labels).toMatchObject(monitoring.labels);
    expect(filterByKind('PodMonitor')[0].spec.podMetricsEndpoints).toEqual([{ port: 'metrics', path: '/metrics' }]);
    const jobs = filterByKind('PrometheusRule')[0].spec.groups[0].rules.flatMap(({ expr }) => expr.match(/job=".*?"/g));
    expect(new Set(jobs)).toEqual(new Set(['job="argo/tiphys"']));
    const dashboard = filterByKind('ConfigMap').find(({ metadata }) => metadata.labels.grafana_dashboard);
    expect(JSON.parse(dashboard.data['tiphys.json']).title).toBe('Tiphys');
  });
});

describe('Prometheus', () => {
  async function runPromtool(verb: string, content: object) {
    const file = path.join(await mkdtemp(path.join(CLUSTER_DIR, 'promtool-')), 'input.yaml');
    await writeFile(file, JSON.stringify(content));
    return runCommand(await findProgram('promtool', [createAptInstaller('prometheus', 'promtool')], console.error), [
      verb,
      'rules',
      file,
    ]);
  }

  test('parses every query', async () => {
    const rules = queries.map((query, index) => ({
      record: `query:${index}`,
      expr: query.replaceAll('$__rate_interval', '1m'),
    }));
    expect(await runPromtool('check', { groups: [{ name: 'queries', rules }] })).toContain(`${queries.length} rules`);
  });

  // A sample a minute, for half an hour.
  const HEALTHY_SERIES = {
    'tiphys_temporal_up{job="tiphys"}': '1x30',
    'tiphys_oldest_unwritten_status_seconds{job="tiphys"}': '4x30',
    'tiphys_temporal_backlog_age_seconds{job="tiphys"}': '1x30',
    'tiphys_largest_history_bytes{job="tiphys"}': '4000000x30',
    'argo_workflows_k8s_request_total{job="tiphys",status_code="404"}': '0+100x30',
    'argo_workflows_error_count{job="tiphys",cause="CronWorkflowSpecError"}': '1x30',
  };
  const FAULT_SERIES = [
    ['TiphysDown', 'tiphys_temporal_up{job="tiphys"}', '1x10'],
    ['TiphysCannotReachTemporal', 'tiphys_temporal_up{job="tiphys"}', '0x30'],
    ['TiphysStatusNotWritten', 'tiphys_oldest_unwritten_status_seconds{job="tiphys"}', '0+60x30'],
    ['TiphysFallingBehind', 'tiphys_temporal_backlog_age_seconds{job="tiphys"}', '45x30'],
    ['TiphysKubernetesRequestsFailing', 'argo_workflows_k8s_request_total{job="tiphys",status_code="503"}', '0+20x30'],
    ['TiphysHistoryNearLimit', 'tiphys_largest_history_bytes{job="tiphys"}', '41000000x30'],
    ['TiphysCronWorkflowFailing', 'argo_workflows_error_count{job="tiphys",cause="CronWorkflowSpecError"}', '_x25 1x5'],
    ['TiphysCronWorkflowFailing', 'argo_workflows_error_count{job="tiphys",cause="CronWorkflowSpecError"}', '1x25 2x5'],
  ];

  test('fires each alert for its own fault, and none without one', async () => {
    const buildRuleTest = (series: object, firing: string[]) => ({
      interval: '1m',
      input_series: Object.entries(series).map(([series, values]) => ({ series, values })),
      promql_expr_test: [
        {
          expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
          eval_time: '30m',
          exp_samples: firing.map((alert) => ({ labels: `{alertname="${alert}"}`, value: 1 })),
        },
      ],
    });
    const faultTests = FAULT_SERIES.map(([alert, series, values]) =>
      buildRuleTest({ ...HEALTHY_SERIES, [series]: values }, [alert]),
    );
    expect(new Set(FAULT_SERIES.map(([alert]) => alert))).toEqual(new Set(alertRules.map(({ alert }) => alert)));
    const tests = [buildRuleTest(HEALTHY_SERIES, []), ...faultTests];
    expect(await runPromtool('test', { rule_files: [ALERTS_FILE], tests })).toContain('SUCCESS');
  });
});

test('Compose publishes ports on loopback only, and has a health check for every long-running service', async () => {
  const file = path.join(DEPLOY_DIRECTORY, '../docker-compose.yml');
  const compose = await ensureCondaTool('docker-compose', 'docker-compose');
  const { services } = JSON.parse(await runCommand(compose, ['--file', file, 'config', '--format=json']));
  const allServices = Object.values(services);
  expect(new Set(allServices.flatMap(({ ports = [] }) => ports.map(({ host_ip }) => host_ip)))).toEqual(
    new Set(['127.0.0.1']),
  );
  const unchecked = Object.keys(services).filter((name) => !services[name].healthcheck);
  expect(unchecked).toEqual(['temporal-namespace', 'temporal-schema']);
});
