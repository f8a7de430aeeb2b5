import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';
import { loadTemporalSettings } from '../../../src/temporal/client/connection-settings.ts';
import { createTestDirectory } from '../../support/temporal.ts';

const PROFILES = `
[profile.default]
address = "cloud.test:7233"
api_key = "cloud-key"

[profile.staging]
address = "staging.test:7233"
namespace = "pipelines"
grpc_meta = { x-tenant = "blue", x-region = "north" }
`;

/** Writes the default config file, and returns the variables that locate it on Linux. */
function writeConfigFile(context, text: string) {
  const directory = createTestDirectory(context);
  mkdirSync(path.join(directory, 'temporalio'));
  writeFileSync(path.join(directory, 'temporalio/temporal.toml'), text);
  return { XDG_CONFIG_HOME: directory };
}

it.each([
  [{}, false],
  [{ TEMPORAL_TLS: 'TRUE' }, true],
  [{ TEMPORAL_API_KEY: 'key' }, true],
  [{ TEMPORAL_TLS_SERVER_NAME: 'name' }, true],
  [{ TEMPORAL_API_KEY: 'key', TEMPORAL_TLS: '' }, true],
  [{ TEMPORAL_API_KEY: 'key', TEMPORAL_TLS: 'false' }, false],
  [{ TEMPORAL_API_KEY: '', TEMPORAL_TLS_SERVER_NAME: '', TEMPORAL_TLS_DISABLE_HOST_VERIFICATION: 'false' }, false],
])('derives whether TLS is enabled from %j', (variables, isExpected) => {
  expect(Boolean(loadTemporalSettings({}, variables).connection.tls)).toBe(isExpected);
});

it.each([
  [{ TEMPORAL_TLS: 'maybe' }, 'TEMPORAL_TLS must be true or false'],
  [{ TEMPORAL_TLS_CLIENT_CERT_DATA: 'x' }, 'must be set together'],
  [{ TEMPORAL_TLS_CLIENT_KEY_DATA: 'x', TEMPORAL_TLS_CLIENT_KEY_PATH: 'x' }, 'client_key_path and client_key_data'],
  [{ TEMPORAL_TLS_SERVER_CA_CERT_PATH: 'missing.pem' }, "open 'missing.pem'"],
  [{ TEMPORAL_TLS_DISABLE_HOST_VERIFICATION: 'true' }, 'not supported'],
  [{ TEMPORAL_CONFIG_FILE: 'missing.toml' }, 'missing.toml: ENOENT'],
  [{ TEMPORAL_PROFILE: 'missing' }, "Profile 'missing' not found"],
])('rejects %j', (variables, expectedMessage) => {
  expect(() => loadTemporalSettings({}, variables)).toThrow(expectedMessage);
});

it('overrides a profile with variables, and variables with flags', (context) => {
  const variables = { ...writeConfigFile(context, PROFILES), TEMPORAL_PROFILE: 'staging' };
  expect(loadTemporalSettings({}, variables)).toMatchObject({ address: 'staging.test:7233', namespace: 'pipelines' });
  const overrides = {
    TEMPORAL_ADDRESS: 'variable.test:7233',
    TEMPORAL_NAMESPACE: 'variable',
    TEMPORAL_GRPC_META_X_REGION: '',
    TEMPORAL_GRPC_META_X_REQUEST_SOURCE: 'tiphys',
  };
  expect(loadTemporalSettings({ temporalAddress: 'flag.test:7233' }, { ...variables, ...overrides })).toEqual({
    address: 'flag.test:7233',
    namespace: 'variable',
    connection: { tls: false, metadata: { 'x-tenant': 'blue', 'x-request-source': 'tiphys' } },
  });
});

it("uses the default profile's API key only for that profile's address", (context) => {
  const variables = writeConfigFile(context, PROFILES);
  expect(loadTemporalSettings({}, variables).connection).toMatchObject({ apiKey: 'cloud-key', tls: true });
  expect(loadTemporalSettings({ temporalAddress: 'other.test:7233' }, variables).connection).toEqual({
    tls: false,
    metadata: {},
  });
});

it('accepts a config file with no profiles', (context) => {
  expect(loadTemporalSettings({}, writeConfigFile(context, '')).namespace).toBe('default');
});

it('reports the line of a syntax error without quoting the file', (context) => {
  const variables = writeConfigFile(context, '[profile.default]\napi_key = "private-key"\naddress =\n');
  expect(() => loadTemporalSettings({}, variables)).toThrow(/^(?!.*private-key).*temporal\.toml.* at line 3$/s);
});

it('ignores a default config file that cannot be read', (context) => {
  const file = path.join(createTestDirectory(context), 'file');
  writeFileSync(file, '');
  expect(loadTemporalSettings({}, { XDG_CONFIG_HOME: file, TEMPORAL_ADDRESS: 'a.test:7233' }).address).toBe(
    'a.test:7233',
  );
});
