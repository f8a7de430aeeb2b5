// The pod behaviour that the local kubelet must provide on every runtime.
import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import getPort from 'get-port';
import { expect, it } from 'vitest';
import { CONFIG_MAPS, PODS, SECRETS, TASK_RESULTS } from '../../src/api/resources.ts';
import { LOCAL_EXECUTOR_IMAGE } from '../../src/local/kubelet/node.ts';
import { hasFinalPhase } from '../../src/pod/containers.ts';
import { assessPodStatus } from '../../src/pod/status/assess-pod.ts';
import { buildShellContainer, TEST_IMAGE, type TestNode } from './local-node.ts';

const WORK_VOLUME = { volumes: [{ name: 'work', emptyDir: {} }] };
const WORK_MOUNT = { volumeMounts: [{ name: 'work', mountPath: '/work' }] };
const TRAP_SIGTERM_SCRIPT = 'trap "echo signalled; exit 3" TERM; echo up; while :; do sleep 0.1; done 2>/dev/null';

export function defineKubeletContractTests(getNode: () => TestNode) {
  it('reports the exit code, the termination message and the output', async () => {
    const script = 'echo one; printf why >/dev/termination-log; printf unfinished >&2; exit 7';
    const { name, status, state, output } = await getNode().runPod({ containers: [buildShellContainer(script)] });
    expect(status?.phase).toBe('Failed');
    expect(state?.terminated).toMatchObject({ exitCode: 7, reason: 'Error', message: 'why' });
    expect(output).toEqual(['one', 'unfinished']);
    expect(readFileSync(path.join(getNode().runDirectory.logs, name, 'main.log'), 'utf8')).toContain('one\n');
  });

  it("reports a missing command as Argo's exit code 64", async () => {
    const pod = await getNode().createPod({
      containers: [{ name: 'main', image: TEST_IMAGE, command: ['no-such-command'] }],
    });
    const completedPod = await pod.waitForPod(hasFinalPhase);
    expect(completedPod.status?.containerStatuses?.[0]?.state?.terminated?.reason).toBe('StartError');
    expect(assessPodStatus(completedPod, Date.now()).report).toMatchObject({
      phase: 'Failed',
      outputs: { exitCode: '64' },
    });
  });

  it('runs init containers, then each container after the postStart hook of the previous one', async () => {
    const postStart = { exec: { command: ['sh', '-c', 'sleep 0.2; echo hook >>/work/order'] } };
    const { status, output } = await getNode().runPod({
      ...WORK_VOLUME,
      initContainers: [buildShellContainer('echo init >/work/order', { name: 'init', ...WORK_MOUNT })],
      containers: [
        buildShellContainer('until [ -e /work/done ]; do sleep 0.05; done', {
          name: 'first',
          lifecycle: { postStart },
          ...WORK_MOUNT,
        }),
        buildShellContainer('cat /work/order; touch /work/done', WORK_MOUNT),
      ],
    });
    expect([status?.phase, output]).toEqual(['Succeeded', ['init', 'hook']]);
  });

  it('provides variables and files from ConfigMaps, Secrets and the pod itself', async () => {
    const { cluster, runPod } = getNode();
    await cluster.create(CONFIG_MAPS, { metadata: { name: 'settings' }, data: { COLOUR: 'red' } });
    await cluster.create(SECRETS, { metadata: { name: 'keys' }, stringData: { key: 'two\nlines' } });
    const downwardAPI = { items: [{ path: 'deep/name', fieldRef: { fieldPath: 'metadata.name' } }] };
    const { name, output } = await runPod({
      volumes: [{ name: 'all', projected: { sources: [{ configMap: { name: 'settings' } }, { downwardAPI }] } }],
      containers: [
        buildShellContainer(
          'printf "%s\\n" "$(MY_COLOUR)" "$KEY" "$BOTH"; cat /in/COLOUR /in/deep/name; touch /in/x 2>&- || echo !',
          {
            envFrom: [{ prefix: 'MY_', configMapRef: { name: 'settings' } }],
            env: [
              { name: 'KEY', valueFrom: { secretKeyRef: { name: 'keys', key: 'key' } } },
              { name: 'BOTH', value: ' $(MY_COLOUR) $$(MY_COLOUR) $(UNSET) "q" ' },
            ],
            volumeMounts: [{ name: 'all', mountPath: '/in' }],
          },
        ),
      ],
    });
    expect(output).toEqual(['red', 'two', 'lines', ' red $(MY_COLOUR) $(UNSET) "q" ', `red${name}!`]);
  });

  it('mounts at any path, creates the working directory, and persists a claim between pods', async () => {
    const volumes = [{ name: 'work', persistentVolumeClaim: { claimName: 'kept' } }];
    const writeScript = 'printf "#!/bin/sh\\necho tool\\n" >/work/tool; chmod +x /work/tool';
    await getNode().runPod({ volumes, containers: [buildShellContainer(writeScript, WORK_MOUNT)] });
    const { output } = await getNode().runPod({
      volumes,
      containers: [
        buildShellContainer('/bin/tool; pwd; touch here /anywhere /tmp/x; ls; id -u', {
          workingDir: '/usr/src/app',
          volumeMounts: [{ name: 'work', mountPath: '/bin/tool', subPath: 'tool' }],
        }),
      ],
    });
    expect(output).toEqual(['tool', '/usr/src/app', 'here', '0']);
  });

  it('honours runAsUser and readOnlyRootFilesystem', async () => {
    const securityContext = { readOnlyRootFilesystem: true };
    const main = buildShellContainer('id -u; touch /x 2>&- || echo denied; touch /work/x', {
      securityContext,
      ...WORK_MOUNT,
    });
    const { status, output } = await getNode().runPod({
      ...WORK_VOLUME,
      securityContext: { runAsUser: 1234 },
      containers: [main],
    });
    expect([status?.phase, output]).toEqual(['Succeeded', ['1234', 'denied']]);
  });

  it('stops a pod whose deadline is patched: first by SIGTERM, then by SIGKILL', async () => {
    const pod = await getNode().createPod({
      terminationGracePeriodSeconds: 3,
      containers: [
        buildShellContainer(TRAP_SIGTERM_SCRIPT),
        buildShellContainer('trap "" TERM; echo ignoring; sleep 600', { name: 'ignoring' }),
      ],
    });
    await Promise.all([pod.waitForOutput('up'), pod.waitForOutput('ignoring')]);
    await getNode().cluster.patch(PODS, pod.key, { spec: { activeDeadlineSeconds: 1 } });
    const { status } = await pod.waitForPod(hasFinalPhase);
    expect(status).toMatchObject({ phase: 'Failed', reason: 'DeadlineExceeded' });
    expect(status?.containerStatuses?.map(({ state }) => state?.terminated?.exitCode)).toEqual([3, 137]);
  });

  it('stops a deleted pod, which stays until its finalizer is removed', async () => {
    const pod = await getNode().createPod(
      { containers: [buildShellContainer(TRAP_SIGTERM_SCRIPT)] },
      { finalizers: ['hold'] },
    );
    await pod.waitForOutput('up');
    await getNode().cluster.delete(PODS, pod.key);
    await pod.waitForPod((latestPod) => latestPod.metadata.deletionGracePeriodSeconds === 0);
    expect(pod.getOutput()).toEqual(['up', 'signalled']);
    await getNode().cluster.patch(PODS, pod.key, { metadata: { finalizers: null } });
    expect(await pod.get()).toBeUndefined();
  });

  it('makes a pod ready when its probes pass, and reachable from another', async () => {
    const port = await getPort();
    const server = buildShellContainer(
      `sleep 0.3; echo hello >/tmp/index.html; /.tiphys/busybox httpd -f -p $IP:${port} -h /tmp`,
    );
    const daemon = await getNode().createPod({
      containers: [
        {
          ...server,
          env: [{ name: 'IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } }],
          ports: [{ name: 'web', containerPort: port }],
          startupProbe: { tcpSocket: { port } },
          readinessProbe: { httpGet: { port: 'web', path: '/index.html' } },
        },
      ],
    });
    const { status } = await daemon.waitForPod((pod) => pod.status?.containerStatuses?.[0]?.ready);
    const fetchCommand = `/opt/tiphys/busybox wget -q -O - http://${status?.podIP}:${port}/`;
    expect(
      (await getNode().runPod({ containers: [buildShellContainer(fetchCommand, { image: LOCAL_EXECUTOR_IMAGE })] }))
        .output,
    ).toEqual(['hello']);
    await getNode().cluster.delete(PODS, daemon.key, { gracePeriodSeconds: 0 });
  });

  it('provides the executor with Node and the artifact directory, and stores its task result', async () => {
    const script = `const { writeFileSync } = require('fs'), { env } = process;
      writeFileSync(env.TIPHYS_LOCAL_STORE + '/saved', '');
      writeFileSync(env.TIPHYS_TASK_RESULT_FILE, JSON.stringify({ metadata: { name: 'node' }, progress: '1/2' }));`;
    await getNode().runPod({
      containers: [{ name: 'wait', image: LOCAL_EXECUTOR_IMAGE, command: ['node', '-e', script] }],
    });
    expect(await getNode().cluster.get(TASK_RESULTS, { namespace: 'default', name: 'node' })).toMatchObject({
      progress: '1/2',
    });
    expect(existsSync(path.join(getNode().runDirectory.artifacts, 'saved'))).toBe(true);
  });

  it("hides the host's files and environment from a step, even if it requests privileges", async () => {
    process.env.TIPHYS_TEST_HOST_ONLY = 'leaked';
    const hostFiles = [getNode().runDirectory.root, process.cwd(), '/etc/shadow'];
    const script = `echo "[$TIPHYS_TEST_HOST_ONLY]"; for f in "$@"; do [ ! -e "$f" ] || echo "sees $f"; done
      [ ! -e /proc/${process.pid}/cwd/package.json ] || echo "sees the host's processes"
      mount -t tmpfs none /tmp 2>&- && echo mounted; true`;
    const securityContext = { privileged: true, capabilities: { add: ['SYS_ADMIN'] } };
    const main = buildShellContainer(script, { args: ['sh', ...hostFiles], securityContext });
    expect((await getNode().runPod({ hostPID: true, containers: [main] })).output).toEqual(['[]']);
  });

  it('rejects a subPath that a step has symlinked to a host path', async () => {
    const { state, output } = await getNode().runPod({
      ...WORK_VOLUME,
      initContainers: [
        buildShellContainer(`ln -s ${getNode().runDirectory.root} /work/link`, { name: 'init', ...WORK_MOUNT }),
      ],
      containers: [
        buildShellContainer('ls /in', { volumeMounts: [{ name: 'work', mountPath: '/in', subPath: 'link' }] }),
      ],
    });
    expect(state?.terminated).toMatchObject({
      reason: 'StartError',
      message: 'subPath "link" escapes its volume',
    });
    expect(output).toEqual([]);
  });
}
