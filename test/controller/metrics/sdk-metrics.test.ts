// A process has one SDK runtime, so this test needs its own file.
import { expect, it } from 'vitest';
import { CONFIG_MAPS } from '../../../src/api/resources.ts';
import { startObservability } from '../../../src/controller/metrics/index.ts';
import { startTestTemporal } from '../../support/temporal.ts';
import { createEnvironment, waitUntil } from '../test-environment.ts';
import { parseMetrics, reservePort, scrapeOverHttps } from './support.ts';

it("serves the SDK's worker metrics beside the controller's", async (context) => {
  const environment = createEnvironment(await startTestTemporal(context), context);
  const { port, release } = await reservePort();
  await release();
  const metadata = { namespace: 'argo', name: 'workflow-controller-configmap' };
  await environment.cluster.create(CONFIG_MAPS, { metadata, data: { metricsConfig: `port: ${port}` } });
  await environment.startController(environment.cluster, { listenAddress: '127.0.0.1', startObservability });
  await environment.submitWorkflow('steps: [[{name: a, template: work}]]');
  await environment.waitForCompletion();
  const values = await waitUntil(async () => {
    const scrapedValues = parseMetrics(await scrapeOverHttps(port));
    const labels = `namespace="default",task_queue="${environment.taskQueue}",workflow_type="runWorkflow"`;
    expect(scrapedValues[`temporal_workflow_completed_total{${labels}}`]).toBe(1);
    return scrapedValues;
  });
  expect(Object.keys(values).map((series) => series.split('{')[0])).toEqual(
    expect.arrayContaining([
      'tiphys_temporal_up',
      'temporal_workflow_task_execution_latency_seconds_count',
      'temporal_request_latency_seconds_count',
      'temporal_sticky_cache_size',
    ]),
  );
});
