// Go's net/url follows RFC 3986 and normalizes nothing, so the WHATWG `URL` class cannot replace it.
import { chargeSteps } from '../budget.ts';
import { throwError } from '../go/bytes.ts';
import { formatHex, quoteString } from '../go/format.ts';
import { defineFunc, type FunctionTable } from '../go/functions.ts';
import { DICT, STRING } from '../go/parameters.ts';
import { Dict, getKind } from '../go/values.ts';

const URL_PARTS = /^(?:([a-zA-Z][a-zA-Z\d+.-]*):)?([^?#]*)(?:\?([^#]*))?(?:#([\s\S]*))?$/;
const UNSAFE_BYTES = {
  user: /[^\w.~$&+,;=-]/g,
  host: /[^\w.~!$&'()*+,;=:[\]<>"-]/g,
  path: /[^\w.~$&+,/:;=@-]/g,
  fragment: /[^\w.~$&+,/:;=?@!()*-]/g,
};

function throwInvalidUrl(cause: string): never {
  return throwError(`unable to parse url: ${cause}`);
}

function percentEncode(bytes: string, unsafePattern: RegExp): string {
  chargeSteps(bytes.length * 4);
  return bytes.replace(unsafePattern, (byte: string): string => `%${formatHex(byte.charCodeAt(0), 2).toUpperCase()}`);
}

function percentDecode(encodedText: string): string {
  chargeSteps(20 + encodedText.length * 2);
  return encodedText.replace(/%([\da-f]{2})?/gi, (_: string, hex?: string): string =>
    hex ? String.fromCharCode(Number.parseInt(hex, 16)) : throwInvalidUrl('invalid URL escape'),
  );
}

function normalizeUserinfo(userinfo: string): string {
  if (/[^\w.:~!$&'()*+,;=%@-]/.test(userinfo)) throwInvalidUrl('invalid userinfo');
  const colonIndex = userinfo.indexOf(':');
  const parts = colonIndex < 0 ? [userinfo] : [userinfo.slice(0, colonIndex), userinfo.slice(colonIndex + 1)];
  return parts.map((part: string): string => percentEncode(percentDecode(part), UNSAFE_BYTES.user)).join(':');
}

function parseHost(encodedHost: string): { host: string; hostname: string } {
  if (/[^\w.~!$&'()*+,;=:[\]<>"%\x80-\xff-]|%(?!25)[0-7]/.test(encodedHost))
    throwInvalidUrl(`invalid character in host name ${quoteString(encodedHost)}`);
  const host = percentDecode(encodedHost);
  const [, address, name] =
    /^(?:\[([\da-f.]*:[\da-f:.]*(?:%[^\]]+)?)\]|([^:[]*))(?::\d*)?$/i.exec(host) ??
    throwInvalidUrl(`invalid host or port ${quoteString(host)}`);
  return { host, hostname: address ?? name ?? '' };
}

function parseUrl(url: string): Dict {
  if (/[^ -~\x80-\xff]/.test(url.split('#', 1)[0] ?? '')) throwInvalidUrl('invalid control character in URL');
  const [, scheme = '', hierarchy = '', query = '', fragment = ''] = URL_PARTS.exec(url) ?? [];
  if (!scheme && /^[^/]*:/.test(hierarchy)) throwInvalidUrl('first path segment in URL cannot contain colon');
  const isOpaque = scheme !== '' && !hierarchy.startsWith('/');
  const authority = (scheme || !hierarchy.startsWith('///') ? /^\/\/[^/]*/.exec(hierarchy)?.[0] : undefined) ?? '';
  const atSignIndex = authority.lastIndexOf('@');
  return new Dict(
    Object.entries({
      scheme: scheme.toLowerCase(),
      opaque: isOpaque ? hierarchy : '',
      userinfo: normalizeUserinfo(authority.slice(2, Math.max(atSignIndex, 2))),
      ...parseHost(authority.slice(Math.max(atSignIndex + 1, 2))),
      path: isOpaque ? '' : percentDecode(hierarchy.slice(authority.length)),
      query,
      fragment: percentDecode(fragment),
    }),
  );
}

function joinUrl(parts: Dict): string {
  const getPart = (name: string): string => {
    const value = parts.has(name) ? (parts.get(name) ?? null) : '';
    if (typeof value === 'string') return value;
    return throwError(`unable to parse ${name} key, must be of type string, but ${getKind(value)} found`);
  };
  const addPrefix = (prefix: string, content: string): string => content && prefix + content;
  const scheme = getPart('scheme') && `${getPart('scheme')}:`;
  const userinfo = getPart('userinfo') && `${normalizeUserinfo(getPart('userinfo'))}@`;
  const host = percentEncode(getPart('host'), UNSAFE_BYTES.host);
  const path = getPart('path') === '*' ? '*' : percentEncode(getPart('path'), UNSAFE_BYTES.path);
  let hierarchy = /^[^/]*:/.test(path) ? `./${path}` : path;
  if (scheme || userinfo || host)
    hierarchy = addPrefix('//', userinfo + host + (host && /^[^/]/.test(path) ? '/' : '') + path);
  const base = scheme + (getPart('opaque') || hierarchy) + addPrefix('?', getPart('query'));
  return base + addPrefix('#', percentEncode(getPart('fragment'), UNSAFE_BYTES.fragment));
}

export const URL_FUNCTIONS: FunctionTable = {
  urlParse: defineFunc([STRING], parseUrl),
  urlJoin: defineFunc([DICT], joinUrl),
};
