import {
  describeIncompleteLocation,
  getArtifactKey,
  getStoreKind,
  hasLocation,
  joinKey,
  LOCAL_STORE_ENDPOINT,
} from '../../api/artifacts/location.ts';
import type { ArtifactLocation } from '../../api/index.ts';
import type { ArtifactEnvironment } from '../environment.ts';
import type { ListedObject, Store } from './store.ts';

export interface StoredObject {
  store: Store;
  key: string;
}

/** Imports only the driver that `location` requires. */
export async function openObject(location: ArtifactLocation, environment: ArtifactEnvironment): Promise<StoredObject> {
  if (!hasLocation(location)) {
    throw new Error(`artifact storage is not configured: ${describeIncompleteLocation(location)}`);
  }
  return { store: await openStore(location, environment), key: getArtifactKey(location) ?? '' };
}

async function openStore(location: ArtifactLocation, environment: ArtifactEnvironment): Promise<Store> {
  const { artifactory, azure, gcs, http, oss, s3 } = location;
  if (artifactory) {
    const { url, ...basicAuth } = artifactory;
    return (await import('./http.ts')).createHttpStore({ url, auth: { basicAuth } }, environment);
  }
  if (azure) return (await import('./azure.ts')).createAzureStore(azure, environment);
  if (gcs) return (await import('./gcs.ts')).createGcsStore(gcs, environment);
  if (http) return (await import('./http.ts')).createHttpStore(http, environment);
  if (oss) return (await import('./oss.ts')).createOssStore(oss, environment);
  if (s3?.endpoint === LOCAL_STORE_ENDPOINT && environment.localStoreDirectory !== undefined) {
    return (await import('./filesystem.ts')).createFilesystemStore(environment.localStoreDirectory, s3.bucket ?? '');
  }
  if (s3) return (await import('./s3.ts')).createS3Store(s3, environment);
  throw new Error(`the operation is not supported for ${getStoreKind(location)} artifacts`);
}

/** The trailing slash excludes siblings whose names start with the same characters. */
export function toDirectoryPrefix(key: string): string {
  const normalizedKey = joinKey(key);
  return normalizedKey === '' || normalizedKey === '/' ? '' : `${normalizedKey}/`;
}

/** Lists the objects under `key`, including directory markers. */
export async function listDirectory({ store, key }: StoredObject): Promise<ListedObject[]> {
  return store.directories ? Array.fromAsync(store.directories.list(toDirectoryPrefix(key))) : [];
}
