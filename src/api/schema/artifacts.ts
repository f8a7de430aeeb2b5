// Schemas of artifacts, their locations and artifact repositories.
import { defineList, defineStruct, makeOptional } from './fields.ts';
import { configMapKey, secretKey } from './kubernetes.ts';
import { emptyStruct, flag, integer, requiredText, text, textMap, texts } from './scalars.ts';

export const metadata = defineStruct({ annotations: textMap, labels: textMap });

const basicAuthFields = { usernameSecret: secretKey, passwordSecret: secretKey };

const s3Bucket = {
  endpoint: text,
  bucket: text,
  region: text,
  insecure: flag,
  addressingStyle: text,
  accessKeySecret: secretKey,
  secretKeySecret: secretKey,
  sessionTokenSecret: secretKey,
  caSecret: secretKey,
  roleARN: text,
  useSDKCreds: flag,
  createBucketIfNotPresent: makeOptional(defineStruct({ objectLocking: flag })),
  encryptionOptions: makeOptional(
    defineStruct({
      enableEncryption: flag,
      kmsKeyId: text,
      kmsEncryptionContext: text,
      serverSideCustomerKeySecret: secretKey,
    }),
  ),
};

const gcsBucket = { bucket: text, serviceAccountKeySecret: secretKey };

const azureContainer = {
  endpoint: requiredText,
  container: requiredText,
  accountKeySecret: secretKey,
  useSDKCreds: flag,
};

const ossBucket = {
  endpoint: text,
  bucket: text,
  accessKeySecret: secretKey,
  secretKeySecret: secretKey,
  securityToken: text,
  useSDKCreds: flag,
  createBucketIfNotPresent: flag,
  lifecycleRule: makeOptional(defineStruct({ markInfrequentAccessAfterDays: integer, markDeletionAfterDays: integer })),
};

const hdfsCluster = {
  addresses: texts,
  hdfsUser: text,
  force: flag,
  dataTransferProtection: text,
  krbCCacheSecret: secretKey,
  krbKeytabSecret: secretKey,
  krbConfigConfigMap: configMapKey,
  krbUsername: text,
  krbRealm: text,
  krbServicePrincipalName: text,
};

export const s3Artifact = defineStruct({ ...s3Bucket, key: text });
export const gcsArtifact = defineStruct({ ...gcsBucket, key: requiredText });
export const azureArtifact = defineStruct({ ...azureContainer, blob: requiredText });
export const ossArtifact = defineStruct({ ...ossBucket, key: requiredText });
const hdfsArtifact = defineStruct({ ...hdfsCluster, path: requiredText });
const artifactoryArtifact = defineStruct({ ...basicAuthFields, url: requiredText });
const rawArtifact = defineStruct({ data: requiredText });
const pluginArtifact = defineStruct({
  name: text,
  key: requiredText,
  configuration: text,
  connectionTimeoutSeconds: integer,
});

export const gitArtifact = defineStruct({
  ...basicAuthFields,
  repo: requiredText,
  revision: text,
  branch: text,
  singleBranch: flag,
  depth: integer,
  fetch: texts,
  disableSubmodules: flag,
  sshPrivateKeySecret: secretKey,
  insecureIgnoreHostKey: flag,
  insecureSkipTLS: flag,
});

export const httpAuth = defineStruct({
  basicAuth: makeOptional(defineStruct(basicAuthFields)),
  clientCert: makeOptional(defineStruct({ clientCertSecret: secretKey, clientKeySecret: secretKey })),
  oauth2: makeOptional(
    defineStruct({
      clientIDSecret: secretKey,
      clientSecretSecret: secretKey,
      tokenURLSecret: secretKey,
      scopes: texts,
      endpointParams: defineList(defineStruct({ key: requiredText, value: text })),
    }),
  ),
});

export const httpArtifact = defineStruct({
  url: requiredText,
  headers: defineList(defineStruct({ name: requiredText, value: requiredText })),
  auth: makeOptional(httpAuth),
  saveStreamViaFile: flag,
});

const locationFields = {
  archiveLogs: flag,
  s3: makeOptional(s3Artifact),
  gcs: makeOptional(gcsArtifact),
  azure: makeOptional(azureArtifact),
  oss: makeOptional(ossArtifact),
  hdfs: makeOptional(hdfsArtifact),
  artifactory: makeOptional(artifactoryArtifact),
  git: makeOptional(gitArtifact),
  http: makeOptional(httpArtifact),
  raw: makeOptional(rawArtifact),
  plugin: makeOptional(pluginArtifact),
};

export const artifactLocation = defineStruct(locationFields);

const archiveStrategy = defineStruct({
  tar: makeOptional(defineStruct({ compressionLevel: integer })),
  zip: emptyStruct,
  none: emptyStruct,
});

const gcFields = { strategy: text, serviceAccountName: text, podMetadata: makeOptional(metadata) };
const artifactGC = defineStruct(gcFields);
export const workflowArtifactGC = defineStruct({ ...gcFields, forceFinalizerRemoval: flag, podSpecPatch: text });

export const artifact = defineStruct({
  name: requiredText,
  path: text,
  mode: integer,
  recurseMode: flag,
  from: text,
  fromExpression: text,
  subPath: text,
  globalName: text,
  optional: flag,
  archive: makeOptional(archiveStrategy),
  artifactGC: makeOptional(artifactGC),
  deleted: flag,
  ...locationFields,
});

export const artifactRepository = defineStruct({
  archiveLogs: flag,
  s3: makeOptional(defineStruct({ ...s3Bucket, keyFormat: text, keyPrefix: text })),
  gcs: makeOptional(defineStruct({ ...gcsBucket, keyFormat: text })),
  azure: makeOptional(defineStruct({ ...azureContainer, blobNameFormat: text })),
  oss: makeOptional(defineStruct({ ...ossBucket, keyFormat: text })),
  hdfs: makeOptional(defineStruct({ ...hdfsCluster, pathFormat: text })),
  artifactory: makeOptional(defineStruct({ ...basicAuthFields, repoURL: text, keyFormat: text })),
  plugin: makeOptional(defineStruct({ name: requiredText, configuration: requiredText, keyFormat: text })),
});
