// A separate module, so that the STS client is loaded only when there are no static keys.
import { fromNodeProviderChain, fromTemporaryCredentials } from '@aws-sdk/credential-providers';
import { createAwsRequestHandler } from './aws.ts';

interface CredentialOptions {
  /** The region of STS if neither AWS_REGION nor AWS_DEFAULT_REGION is set. */
  fallbackRegion: string;
  /** A role to assume with the default credentials. */
  roleArn?: string;
  idleTimeoutMs: number;
}

/**
 * The SDK's default chain: variables, web identity, and the container's or instance's role. STS gets its own region
 * and request handler. By default it inherits the calling client's, which may trust only a private CA.
 */
export function createAwsCredentials(options: CredentialOptions): ReturnType<typeof fromNodeProviderChain> {
  const { fallbackRegion, roleArn, idleTimeoutMs } = options;
  const region = process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || fallbackRegion;
  const clientConfig = { region, requestHandler: createAwsRequestHandler({ idleTimeoutMs }) };
  const masterCredentials = fromNodeProviderChain({ clientConfig });
  if (!roleArn) return masterCredentials;
  return fromTemporaryCredentials({ params: { RoleArn: roleArn }, masterCredentials, clientConfig });
}
