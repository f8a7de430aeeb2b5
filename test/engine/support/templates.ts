// Leaf templates for the engine's tests. The simulator derives the result of each pod from its args.
import { parseYaml } from '../../../src/api/yaml/parse.ts';

export const LEAF_TEMPLATES = parseYaml(`
- {name: pass, container: {image: i}}
- {name: fail, container: {image: i, args: [exit 1]}}
- {name: slow, container: {image: i, args: [sleep 100]}}
- {name: server, daemon: true, container: {image: i}}
- {name: gate, suspend: {}}
- {name: exit, inputs: {parameters: [{name: code}]}, container: {image: i, args: ["exit {{inputs.parameters.code}}"]}}
- {name: flaky, retryStrategy: {limit: 3}, container: {image: i, args: ["exit {{= retries == '0' ? 1 : 0 }}"]}}
- {name: long-backoff, retryStrategy: {limit: 3, backoff: {duration: 10m}}, container: {image: i, args: [exit 1]}}
- {name: locked, synchronization: {mutexes: [{name: deploy}]}, container: {image: i, args: [sleep 5]}}
- {name: has-default, inputs: {parameters: [{name: text, default: input default}]}, container: {image: i}}
- {name: makes-file, container: {image: i}, outputs: {artifacts: [{name: file, path: /out}]}}
- {name: takes-file, container: {image: i}, inputs: {artifacts: [{name: in, path: /in}]}}
- name: echo
  inputs: {parameters: [{name: text}]}
  container: {image: i, args: ["echo {{inputs.parameters.text}}", "out echoed={{inputs.parameters.text}}"]}
  outputs: {parameters: [{name: echoed, valueFrom: {path: /echoed}}]}
- name: two-outputs
  container: {image: i}
  outputs: {parameters: [{name: safe, valueFrom: {path: /a, default: fallback}}, {name: bare, valueFrom: {path: /b}}]}
- name: cached
  memoize: {key: k, cache: {configMap: {name: cache}}}
  container: {image: i, args: [out x=cached]}
  outputs: {parameters: [{name: x, valueFrom: {path: /x}}]}
`);

/** Builds a workflow named `wf` from the YAML of its entry template and of its other spec fields. */
export function buildTestWorkflow(mainTemplate, spec = '{}') {
  const { templates = [], ...specFields } = parseYaml(spec);
  return {
    metadata: { name: 'wf' },
    spec: {
      entrypoint: 'main',
      ...specFields,
      templates: [{ name: 'main', ...parseYaml(mainTemplate) }, ...templates, ...LEAF_TEMPLATES],
    },
  };
}
