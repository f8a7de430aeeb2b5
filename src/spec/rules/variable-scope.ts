export class VariableScope {
  private readonly names = new Set<string>();
  private readonly membersByPrefix = new Map<string, ReadonlySet<string> | 'any'>();
  private readonly outerScope?: VariableScope;

  constructor(outerScope?: VariableScope) {
    this.outerScope = outerScope;
  }

  add(name: string): void {
    this.names.add(name);
  }

  /** Adds `<prefix>.<member>`, or with `any`, `prefix` and every name under it. `prefix` has one or two parts. */
  addPrefix(prefix: string, members: ReadonlySet<string> | 'any' = 'any'): void {
    this.membersByPrefix.set(prefix, members);
  }

  has(name: string): boolean {
    if (this.names.has(name) || this.outerScope?.has(name)) return true;
    const parts = name.split('.', 2);
    return [parts[0] ?? '', parts.join('.')].some((prefix) => {
      const members = this.membersByPrefix.get(prefix);
      return members === 'any' || members?.has(name.slice(prefix.length + 1));
    });
  }

  *[Symbol.iterator](): Generator<string> {
    yield* this.names;
    for (const [prefix, members] of this.membersByPrefix) {
      if (members === 'any') yield prefix;
      else for (const member of members) yield `${prefix}.${member}`;
    }
    if (this.outerScope) yield* this.outerScope;
  }
}
