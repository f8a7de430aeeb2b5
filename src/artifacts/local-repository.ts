import { LOCAL_STORE_ENDPOINT } from '../api/artifacts/location.ts';
import type { ArtifactRepository } from '../api/index.ts';

/** The artifact repository of a local run. An object is the file `<localStoreDirectory>/<bucket>/<key>`. */
export const LOCAL_REPOSITORY: ArtifactRepository = { s3: { endpoint: LOCAL_STORE_ENDPOINT, bucket: 'artifacts' } };
