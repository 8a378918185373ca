import { separatorOf, topicLevels, wildcardOf } from '#model';

interface Branch<Value> {
  readonly children: Map<string, Branch<Value>>;
  readonly values: Map<string, Value>;
}

const NONE: readonly never[] = [];
const newBranch = <Value>(): Branch<Value> => ({ children: new Map(), values: new Map() });

/**
 * The one matcher of topic patterns, for routes and policies alike. A look-up costs by the name's levels and its
 * matches, not by the table's size.
 */
export class RouteTable<Value> {
  private readonly root = newBranch<Value>();
  /** Publishes come in bursts to one topic, so the last answer is kept until the table changes. */
  private latest: { readonly name: string; readonly values: readonly Value[] } | undefined;

  add(pattern: string, key: string, value: Value): void {
    this.latest = undefined;
    let branch = this.root;
    for (const level of topicLevels(pattern)) {
      const child = branch.children.get(level) ?? newBranch<Value>();
      branch.children.set(level, child);
      branch = child;
    }
    branch.values.set(key, value);
  }

  remove(pattern: string, key: string): void {
    this.latest = undefined;
    const prune = (branch: Branch<Value>, [level, ...rest]: string[]): boolean => {
      const child = level === undefined ? undefined : branch.children.get(level);
      if (level === undefined) branch.values.delete(key);
      else if (child && prune(child, rest)) branch.children.delete(level);
      return branch.values.size === 0 && branch.children.size === 0;
    };
    prune(this.root, topicLevels(pattern));
  }

  /** The values whose pattern is `name` itself. */
  exactly(name: string): Value[] {
    let branch: Branch<Value> | undefined = this.root;
    for (const level of topicLevels(name)) branch = branch?.children.get(level);
    return branch ? [...branch.values.values()] : [];
  }

  /** The values whose pattern matches `name`, in which no level is a wildcard. */
  match(name: string): readonly Value[] {
    if (this.root.children.size === 0) return NONE;
    if (this.latest?.name !== name) this.latest = { name, values: this.covering(name, true) };
    return this.latest.values;
  }

  /** The values whose pattern matches every name that `wanted` does. In a `literal` name, no level is a wildcard. */
  covering(wanted: string, literal: boolean): Value[] {
    const found: Value[] = [];
    const collect = (branch: Branch<Value> | undefined): void => branch?.values.forEach((value) => found.push(value));
    let branches = [this.root];
    for (const level of topicLevels(wanted)) {
      const [separator, wildcard] = [separatorOf(level), literal ? undefined : wildcardOf(level)];
      const deeper: Branch<Value>[] = [];
      for (const { children } of branches) {
        // `a.#` also matches `a`, which `a.>` does not.
        if (wildcard !== '#' || separator === '') collect(children.get(`${separator}>`));
        collect(children.get(`${separator}#`));
        if (wildcard === '>' || wildcard === '#') continue;
        // In a literal name, a level `>` or `#` leads to the patterns that were collected just now.
        const same = /^[./]?[>#]$/.test(level) ? undefined : children.get(level);
        const any = children.get(`${separator}*`);
        if (same) deeper.push(same);
        if (any && any !== same) deeper.push(any);
      }
      if (deeper.length === 0) return found;
      branches = deeper;
    }
    for (const branch of branches) {
      collect(branch);
      collect(branch.children.get('.#'));
      collect(branch.children.get('/#'));
    }
    return found;
  }
}
