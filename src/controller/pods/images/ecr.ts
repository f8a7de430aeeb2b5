// A separate module, so that the AWS SDK is loaded only for an image in ECR.
import { ECRClient, GetAuthorizationTokenCommand } from '@aws-sdk/client-ecr';
import { createAwsRequestHandler } from '../../../network/aws.ts';
import { createAwsCredentials } from '../../../network/aws-credentials.ts';
import { REQUEST_TIMEOUT_MS } from './registry-http.ts';

/** The token is the base64 of `AWS:password`, and is valid for every registry in `region` that the identity may read. */
export async function fetchAuthorizationToken(region: string, useFipsEndpoint: boolean): Promise<string | undefined> {
  const client = new ECRClient({
    region,
    useFipsEndpoint,
    credentials: createAwsCredentials({ fallbackRegion: region, idleTimeoutMs: REQUEST_TIMEOUT_MS }),
    requestHandler: createAwsRequestHandler({ idleTimeoutMs: REQUEST_TIMEOUT_MS }),
  });
  const { authorizationData } = await client.send(new GetAuthorizationTokenCommand());
  return authorizationData?.[0]?.authorizationToken;
}
