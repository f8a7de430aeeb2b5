import { ContainerSASPermissions } from '@azure/storage-blob';
import { afterAll, describe, expect, it } from 'vitest';
import { AZURE_KEY, startAzurite } from './emulators.ts';
import {
  createFile,
  loadTestArtifact,
  readFiles,
  saveTestArtifact,
  selectSecret,
  testStoreContract,
} from './support.ts';

const { endpoint, container, stop } = await startAzurite();
afterAll(stop);

const buildLocation = (blob: string, key = AZURE_KEY) => ({
  azure: { endpoint, container: 'box', blob, accountKeySecret: selectSecret(key) },
});

describe('Azure, on Azurite', () => {
  testStoreContract(buildLocation);

  it('accepts a shared access signature as the account key', async () => {
    const expiresOn = new Date(Date.now() + 3_600_000);
    const url = await container.generateSasUrl({ permissions: ContainerSASPermissions.parse('rw'), expiresOn });
    await saveTestArtifact(buildLocation('signed', new URL(url).search), createFile('x'));
    expect(await container.getBlobClient('signed').exists()).toBe(true);
  });

  it('reads the empty blobs of a hierarchical namespace as directories', async () => {
    for (const name of ['lake', 'lake/sub']) {
      await container.getBlockBlobClient(name).upload('', 0, { metadata: { hdi_isfolder: 'true' } });
    }
    await container.getBlockBlobClient('lake/sub/f').upload('x', 1);
    expect(readFiles(await loadTestArtifact(buildLocation('lake')))).toEqual({ 'sub/f': 'x' });
  });

  it('distinguishes an invalid account key from a missing blob', async () => {
    const message = expect.stringMatching(/^artifact sample failed to load: Authorization\w+: [^\n]+$/);
    await expect(loadTestArtifact(buildLocation('x', 'd3Jvbmc='))).rejects.toMatchObject({
      isNotFound: false,
      message,
    });
  });
});
