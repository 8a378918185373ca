// Filters in MQTT's syntax. Only `/` separates levels, `+` is any one level, and a last `#` is the rest.
import { checkName, hasWildcard, literalPrefix, PenstockError, quoted } from '#model';
import type { PathFilter } from '#store';

const WILDCARD = /[+#]/;
/** Leaves room for `/#` within the longest name. */
const LONGEST_STEM = 250;
/** No level of a filter can be spelled so. */
const NARROW_LEVEL = '+.';

export const hasPathWildcard = (text: string): boolean => WILDCARD.test(text);

/** Whether it means the same in Penstock's own syntax, which is one topic. */
export const isOneTopic = (filter: string): boolean => !hasPathWildcard(filter) && !hasWildcard(filter);

/** Whether MQTT's grammar allows it. */
export function isPathFilter(filter: string): boolean {
  const levels = filter.split('/');
  const fits = (level: string, at: number): boolean =>
    !hasPathWildcard(level) || level === '+' || (level === '#' && at === levels.length - 1);
  return filter !== '' && levels.every(fits);
}

export function checkPathFilter(filter: string): void {
  checkName('topic filter', filter, 'INVALID_DESTINATION');
  if (isPathFilter(filter)) return;
  throw new PenstockError(
    'INVALID_DESTINATION',
    `In ${quoted(filter)}, "+" must be a whole level, and "#" the whole of the last`,
  );
}

/** The text that every name matching the filter starts with. */
export function pathPrefix(filter: string): string {
  return filter.replace(/\/?[+#].*$/s, '');
}

/** A pattern in Penstock's own syntax for the part of the topic tree in which the filters lie. */
export function branchOf(filters: readonly PathFilter[]): string {
  const [first = ['$none'], ...others] = filters.map(({ filter }) => pathPrefix(filter).split('/'));
  const parting = first.findIndex((level, at) => others.some((levels) => levels[at] !== level));
  const stem = literalPrefix(first.slice(0, parting < 0 ? undefined : parting).join('/'));
  return stem && stem.length <= LONGEST_STEM ? `${stem}/#` : '#';
}

/** The pattern that a policy must cover for the filter. A `+` also takes dots, which only `>` and `#` do. */
export function patternFor({ filter, narrow }: PathFilter): string {
  return narrow ? filter.replaceAll('+', '*') : filter.replace(/\+.*$/s, '>');
}

interface Branch<Value> {
  children?: Map<string, Branch<Value>>;
  values?: Map<string, Value>;
}

const levelsOf = ({ filter, narrow }: PathFilter): string[] =>
  filter.split('/').map((level) => (narrow && level === '+' ? NARROW_LEVEL : level));

/** Adds the values of the filters below `branch` that match the levels of `name` from `start` on. */
function collect<Value>(branch: Branch<Value> | undefined, name: string, start: number, found: Value[]): void {
  if (!branch) return;
  const { children, values } = branch;
  const wild = start > 0 || !name.startsWith('$');
  const forTheRest = wild && children?.get('#')?.values;
  if (forTheRest) for (const value of forTheRest.values()) found.push(value);
  if (start > name.length && values) for (const value of values.values()) found.push(value);
  if (start > name.length || !children) return;
  const slash = name.indexOf('/', start);
  const end = slash < 0 ? name.length : slash;
  const level = name.slice(start, end);
  collect(children.get(level), name, end + 1, found);
  if (wild) collect(children.get('+'), name, end + 1, found);
  if (wild && !level.includes('.')) collect(children.get(NARROW_LEVEL), name, end + 1, found);
}

/** The matcher of path filters. A look-up costs by the name's levels and its matches, not by the table's size. */
export class PathTable<Value> {
  private readonly root: Branch<Value> = {};

  get isEmpty(): boolean {
    return !this.root.children?.size;
  }

  add(filter: PathFilter, key: string, value: Value): void {
    let branch = this.root;
    for (const level of levelsOf(filter)) {
      const child = branch.children?.get(level) ?? {};
      (branch.children ??= new Map()).set(level, child);
      branch = child;
    }
    (branch.values ??= new Map()).set(key, value);
  }

  remove(filter: PathFilter, key: string): void {
    const prune = (branch: Branch<Value>, [level, ...rest]: string[]): boolean => {
      const child = level === undefined ? undefined : branch.children?.get(level);
      if (level === undefined) branch.values?.delete(key);
      else if (child && prune(child, rest)) branch.children?.delete(level);
      return !branch.values?.size && !branch.children?.size;
    };
    prune(this.root, levelsOf(filter));
  }

  /** A name that holds `+` or `#` cannot be given to an MQTT client, so it matches nothing. */
  match(name: string): Value[] {
    const found: Value[] = [];
    if (!hasPathWildcard(name)) collect(this.root, name, 0, found);
    return found;
  }
}
