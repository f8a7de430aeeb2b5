// Middleware that blocks cross-origin requests and sets security headers.
import type { MiddlewareHandler } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { secureHeaders } from 'hono/secure-headers';

/** Allows any port, so that tunnels work. Rejects other host names, which prevents DNS rebinding. */
const LOOPBACK_PATTERN = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/;

export const requireSameOrigin: MiddlewareHandler = async (context, next): Promise<void> => {
  const { host = '', origin } = context.req.header();
  if (!LOOPBACK_PATTERN.test(host)) throw new HTTPException(403, { message: 'the Host header must name loopback' });
  if (origin !== undefined && origin !== `http://${host}`) {
    throw new HTTPException(403, { message: 'cross-origin requests are forbidden' });
  }
  context.header('Cache-Control', 'no-store');
  await next();
};

export const setSecurityHeaders: MiddlewareHandler = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    styleSrc: ["'self'"],
    imgSrc: ["'self'"],
    connectSrc: ["'self'"],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
    requireTrustedTypesFor: ["'script'"],
    trustedTypes: ["'none'"],
  },
  referrerPolicy: 'no-referrer',
  xFrameOptions: 'DENY',
  strictTransportSecurity: false,
});
