// Selects a proxy by the rules of Go's net/http, for which users of Argo and kubectl wrote their variables.
// Node's own NO_PROXY matching has no CIDR blocks, and `example.com` there does not match its subdomains.
import { BlockList, isIP } from 'node:net';
import { domainToASCII } from 'node:url';
import { UserError } from '../api/errors.ts';

type Variables = Record<string, string | undefined>;

const LOOPBACK_ENTRIES = ['127.0.0.0/8', '::1'];
const HOST_AND_PORT = /^(?:\[(?<ipv6>[^\]]*)\]|(?<name>[^:]*)):(?<port>[^:]*)$/;

/** The upper-case `name` takes precedence over the lower-case one. */
export function getProxyVariable(name: string, variables: Variables = process.env): string {
  return variables[name] || variables[name.toLowerCase()] || '';
}

/** The proxy for `url` from HTTPS_PROXY or HTTP_PROXY. Undefined for loopback, and for a host in NO_PROXY. */
export function findProxy(url: URL, variables: Variables = process.env): URL | undefined {
  const isSecure = url.protocol === 'https:';
  const variableName = isSecure ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = getProxyVariable(variableName, variables).trim();
  const host = url.hostname.replace(/^\[|\]$/g, '');
  if (proxy === '' || host === 'localhost') return undefined;
  const port = url.port || (isSecure ? '443' : '80');
  const entries = [...LOOPBACK_ENTRIES, ...getProxyVariable('NO_PROXY', variables).toLowerCase().split(',')];
  if (entries.some((entry) => matchesEntry(entry.trim(), host, port))) return undefined;
  return parseProxyUrl(proxy, variableName);
}

/** Parses a URL or `host:port`. Errors name `source` and not `text`, which may contain a password. */
export function parseProxyUrl(text: string, source: string): URL {
  const proxy = URL.parse(text.includes('://') ? text : `http://${text}`);
  if (proxy === null) throw new UserError(`${source} is not a URL or host:port`);
  if (proxy.protocol !== 'http:' && proxy.protocol !== 'https:') {
    throw new UserError(`${source} has the unsupported scheme "${proxy.protocol}"; use an http: or https: proxy`);
  }
  return proxy;
}

/** As in Go, a malformed `entry` matches nothing. */
function matchesEntry(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, network, prefixLength] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network !== undefined) return isInSubnet(host, network, Number(prefixLength));
  const { ipv6, name, port: entryPort } = HOST_AND_PORT.exec(entry)?.groups ?? {};
  if (entryPort && entryPort !== port) return false;
  const entryHost = ipv6 ?? name ?? entry;
  if (isIP(entryHost) || isIP(host)) return isInSubnet(host, entryHost);
  // A leading `.` or `*.` matches subdomains only.
  const bareDomain = entryHost.replace(/^\*?\./, '');
  const domain = domainToASCII(bareDomain);
  return domain !== '' && (host.endsWith(`.${domain}`) || (host === domain && bareDomain === entryHost));
}

/** With no `prefixLength`, the subnet is the single address `network`. */
function isInSubnet(host: string, network: string, prefixLength?: number): boolean {
  const addressBits = isIP(network) === 4 ? 32 : 128;
  if (!isIP(host) || !isIP(network) || (prefixLength ?? 0) > addressBits) return false;
  const subnet = new BlockList();
  subnet.addSubnet(network, prefixLength ?? addressBits, getFamily(network));
  return subnet.check(host, getFamily(host));
}

function getFamily(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 4 ? 'ipv4' : 'ipv6';
}
