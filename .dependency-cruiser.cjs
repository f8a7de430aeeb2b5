// The import rules of docs/design/architecture.md.
const PURE = ['api', 'expr', 'spec', 'locks', 'rerun', 'pod', 'engine', 'replay'];
const ADAPTERS = ['network', 'kube', 'artifacts', 'local', 'storage'];
const TEMPORAL_CLIENT = ['temporal/contract', 'temporal/visibility', 'temporal/codec', 'temporal/client'];
const CLIENT = [...PURE, ...ADAPTERS, ...TEMPORAL_CLIENT];
const INTERFACE = [...CLIENT, 'temporal', 'executor', 'migration', 'controller', 'client', 'standalone'];
/** The session machine, and the pure modules outside the pure layers that it uses. */
const SESSION_MACHINE = [
  'controller/session/machine',
  'controller/shared/(history-position|mutable-spec)',
  'storage/nodes/(errors|status-view)',
  'temporal/contract',
];
const ENGINE_LAYERS = ['state', 'nodes', 'variables', 'lifecycle', 'templates', 'rerun'];

/** Maps a path under src/ to the other paths that it may import. */
const ALLOWED_IMPORTS = {
  api: [],
  expr: ['api'],
  spec: ['api', 'expr'],
  locks: ['api'],
  rerun: ['api'],
  pod: ['api', 'expr'],
  engine: ['api', 'expr', 'spec', 'locks', 'rerun'],
  replay: PURE,
  network: ['api'],
  kube: [...PURE, 'network'],
  artifacts: [...PURE, 'network'],
  executor: [...PURE, 'network', 'kube', 'artifacts'],
  local: [...PURE, 'network', 'kube', 'artifacts'],
  storage: ['api'],
  'temporal/contract': ['api', 'engine', 'locks', 'temporal/visibility/protocol'],
  'temporal/visibility': ['api', 'engine', 'temporal/contract'],
  'temporal/workflows': [
    'api',
    'engine',
    'locks',
    'temporal/contract',
    'temporal/visibility',
    'temporal/codec/plaintext',
    'temporal/nexus/workflow',
  ],
  'temporal/codec': ['api', 'temporal/contract', 'temporal/visibility/protocol'],
  'temporal/client': [...PURE, 'network', ...TEMPORAL_CLIENT, 'temporal/workflows/checkpoint-text'],
  'temporal/nexus': ['api', ...TEMPORAL_CLIENT],
  'temporal/activities': [...PURE, ...TEMPORAL_CLIENT],
  'temporal/worker': [...PURE, 'network', 'temporal'],
  'temporal/steps': ['api', 'network', 'kube/fair-semaphore', 'temporal'],
  migration: [...PURE, 'kube', 'storage', ...TEMPORAL_CLIENT],
  controller: [...PURE, ...ADAPTERS, 'temporal', 'migration'],
  client: CLIENT,
  standalone: [...CLIENT, 'temporal', 'controller', 'client'],
  web: INTERFACE,
  library: INTERFACE,
  cli: [...INTERFACE, 'web'],
};

const matchPaths = (paths) => `^src/(${paths.join('|')})[/.]`;

const rules = [
  { name: 'no-cycle', from: {}, to: { circular: true } },
  ...Object.entries(ALLOWED_IMPORTS).map(([path, allowedPaths]) => ({
    name: `${path}-imports`,
    from: { path: matchPaths([path]) },
    to: { path: '^(src|workers|test)/', pathNot: matchPaths([path, ...allowedPaths]) },
  })),
  {
    name: 'engine-only-through-index',
    from: { pathNot: '^src/engine/' },
    to: { path: '^src/engine/', pathNot: '^src/engine/index\\.ts$' },
  },
  ...ENGINE_LAYERS.map((layer, index) => ({
    name: `engine-${layer}-imports-earlier-layers`,
    from: { path: `^src/engine/${layer}/` },
    to: { path: '^src/engine/', pathNot: `^src/engine/(${ENGINE_LAYERS.slice(0, index + 1).join('|')})/` },
  })),
  {
    name: 'controller-components-share-only-types',
    from: { path: '^src/controller/([^/]+)/' },
    to: { path: '^src/controller/', pathNot: '^src/controller/($1|shared)/', dependencyTypesNot: ['type-only'] },
  },
  {
    name: 'web-page-and-server-are-separate',
    from: { path: '^src/web/(page|server)/' },
    to: { path: '^src/web/(page|server)/', pathNot: '^src/web/$1/' },
  },
  {
    name: 'session-machine-does-no-io',
    from: { path: matchPaths(SESSION_MACHINE) },
    to: { pathNot: [matchPaths([...PURE, ...SESSION_MACHINE]), '^(node:)?util$'], dependencyTypesNot: ['type-only'] },
  },
  { name: 'pure-layers-do-no-io', from: { path: matchPaths(PURE) }, to: { dependencyTypes: ['core'] } },
  {
    name: 'pure-layers-import-no-service-client',
    from: { path: matchPaths(PURE) },
    to: { path: 'node_modules/(@temporalio|@kubernetes)/', dependencyTypesNot: ['type-only'] },
  },
];

module.exports = {
  forbidden: rules.map((rule) => ({ ...rule, severity: 'error' })),
  options: { doNotFollow: { path: 'node_modules' }, tsPreCompilationDeps: true },
};
