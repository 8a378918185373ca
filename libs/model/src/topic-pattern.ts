import { PenstockError, quoted } from './errors.js';

const WILDCARD_LEVEL = /(?:^|[./])[*>#](?=$|[./])/;

/** Splits a topic name into its levels, each but the first led by its separator: `a`, `.b`, `/c`. */
export function topicLevels(name: string): string[] {
  const levels: string[] = [];
  let start = 0;
  for (let at = 0; at < name.length; at++) {
    if (name[at] === '.' || name[at] === '/') levels.push(name.slice(start, (start = at)));
  }
  levels.push(name.slice(start));
  return levels;
}

export function separatorOf(level: string): string {
  return level[0] === '.' || level[0] === '/' ? level[0] : '';
}

export type Wildcard = '*' | '>' | '#';

export function wildcardOf(level: string): Wildcard | undefined {
  const text = level.slice(separatorOf(level).length);
  return text === '*' || text === '>' || text === '#' ? text : undefined;
}

export function hasWildcard(name: string): boolean {
  return WILDCARD_LEVEL.test(name);
}

export function checkPattern(pattern: string): void {
  const misplaced = topicLevels(pattern)
    .slice(0, -1)
    .map(wildcardOf)
    .find((wildcard) => wildcard === '>' || wildcard === '#');
  if (misplaced === undefined) return;
  throw new PenstockError(
    'INVALID_DESTINATION',
    `In ${quoted(pattern)}, "${misplaced}" may only be the last level; "*" stands for one level anywhere`,
  );
}

/** The text that every name matching the pattern starts with. */
export function literalPrefix(pattern: string): string {
  return pattern.slice(0, WILDCARD_LEVEL.exec(pattern)?.index);
}
