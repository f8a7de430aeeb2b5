// Passes a container's variables to Docker or Podman with no value on the command line, which any user can read.

/** An env file supports neither longer lines nor line breaks in a value. */
const ENV_FILE_LINE = /^[\w.-]+=[^\r\n]{0,20000}$/u;
/** Names that affect the engine's client, its libraries or a wrapper script. Podman treats `*` as a wildcard. */
const CLIENT_VARIABLE_PATTERNS = [
  /^(LD_|GCONV_|GLIBC_|MALLOC_|LC_|BASH|XDG_|DBUS_|OTEL_|SNAP|LISTEN_)/,
  /^_?(CONTAINERS_|PODMAN_|BUILDAH_|NETAVARK_|CNI_|SSH_ASKPASS|DOCKER_(CLI_|TLS|CONTENT_TRUST))/,
  /^DOCKER_(API_VERSION|CERT_PATH|CONFIG|CONTEXT|CUSTOM_HEADERS|DEFAULT_PLATFORM|HOST)$/,
  /^(CONTAINER_(CONNECTION|HOST|SSHKEY)|STORAGE_(DRIVER|OPTS)|(REGISTRY_AUTH|SSL_CERT)_FILE|OPENSSL_CONF)$/,
  /^(GO(DEBUG|GC|MAXPROCS|MEMLIMIT|TRACEBACK)|ENV|IFS|PS4|SHELL|SHELLOPTS|LANG|LANGUAGE|TZ|USER)$/,
  /^((LOC|NLS)?PATH|(GNUPG)?HOME|TMPDIR|SSL_CERT_DIR|SSH_AUTH_SOCK|(HTTPS?|ALL|NO)_PROXY|(https?|all|no)_proxy|.*\*)$/,
];

export interface EngineEnvironment {
  /** For `--env-file`. */
  envFileContent: string;
  /** For the client's environment, from which `--env=NAME` copies each variable. */
  inherited: Record<string, string>;
}

export function splitEnvironment(environment: Map<string, string>): EngineEnvironment {
  const lines: string[] = [];
  const inheritedVariables: Record<string, string> = {};
  for (const [name, value] of environment) {
    const line = `${name}=${value}`;
    if (line.includes('\0')) throw new Error(`the variable ${name} contains a NUL character`);
    if (ENV_FILE_LINE.test(line)) lines.push(line);
    else if (!CLIENT_VARIABLE_PATTERNS.some((pattern) => pattern.test(name))) inheritedVariables[name] = value;
    else throw new Error(`the variable ${name} affects the engine and must be one line of at most 20,000 characters`);
  }
  return { envFileContent: lines.join('\n'), inherited: inheritedVariables };
}
