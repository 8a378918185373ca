import { DAILY_RATE, DEAD, waitMs } from './settings.js';

const onceIn = (times) => [...Array(times - 1).fill(false), true];

/** The values to draw from. Shrinking tends to the first of each list, and a value listed twice is twice as likely. */
const PLAIN = {
  to: ['work'],
  mailbox: ['work', 'work', 'work', 'work', 'work', 'work', DEAD, 'other'],
  selector: [undefined],
  preAcknowledged: [false, false, false, false, false, false, false, true],
  credit: [1, 0, 2, 3, 5, 30],
  count: [1, 1, 2, 3, 6],
  stretch: [1, 4, 20],
  kind: ['acknowledge', 'acknowledge', 'release', 'requeue', 'retry', 'retry', 'dead-letter'],
  maxDepth: [0, 3, 12],
  maxInFlight: [0, 0, 0, 2, 7],
  ratePerSecond: [0],
  overflow: ['reject', 'discard-oldest'],
  idleExpiryMs: [0, 0, waitMs(1)],
  disposeAfterDays: [0, 1],
  storeFull: onceIn(20),
  replyLost: onceIn(40),
  size: [0, 0, 300, 9000],
  priority: [4, 4, 0, 9],
  groupId: [undefined],
  ttlDays: [0, 0, 0, 1, 3],
  delayDays: [0, 0, 0, 0, 1, 2],
};
const BURSTS = { credit: [20, 0, 3, 50, 100], count: [1, 10, 25, 70], maxDepth: [0, 100], size: [0, 300, 1500, 9000] };
const GROUPS = { groupId: [undefined, 'a', 'a', 'b', 'c'], priority: [4, 4, 4, 4, 9], maxDepth: [0, 0, 12] };
const FAILING = { kind: ['retry'], credit: [30, 2], delayDays: [0], size: [0], favoured: { settle: 2, passDay: 2 } };
const EXPIRING = {
  ttlDays: [0, 1, 1, 2],
  delayDays: [0, 0, 0, 1],
  credit: [1, 2],
  size: [0, 300],
  favoured: { passDay: 3, send: 2 },
};
const STRAINED = {
  mailbox: ['work'],
  maxDepth: [6, 12],
  credit: [2, 5],
  count: [1, 2, 4],
  size: [0],
  favoured: { transact: 4, killNode: 3 },
};
const COMMITTING = {
  ...STRAINED,
  overflow: ['reject'],
  maxDepth: [8],
  maxInFlight: [0],
  preAcknowledged: [false],
  kind: ['acknowledge'],
  count: [1, 2, 3],
  size: [0, 0, 1500],
  storeFull: onceIn(3),
  favoured: { transact: 12, grant: 2 },
};
const ADDING_UP = { maxDepth: [5], count: [1, 1, 2, 6], stretch: [1], groupId: [undefined, 'a', 'b'] };
const RATED = {
  ratePerSecond: [DAILY_RATE],
  mailbox: ['work'],
  credit: [30, 1],
  count: [2, 6],
  maxInFlight: [0],
  ttlDays: [0],
  delayDays: [0],
  favoured: { passDay: 3 },
};
const RETURNING = {
  selector: ['red', 'blue'],
  credit: [30],
  kind: ['release', 'requeue', 'acknowledge'],
  maxInFlight: [0],
  preAcknowledged: [false],
};
const PASSING = {
  to: ['passing'],
  mailbox: ['passing', 'passing', 'other'],
  credit: [1, 0],
  disposeAfterDays: [1, 1, 1, 0],
  favoured: { leave: 12, passDay: 4, send: 3, grant: 0.5 },
};
const RACING = {
  mailbox: ['work'],
  credit: [30],
  maxDepth: [0],
  delayDays: [0],
  preAcknowledged: [false],
  replyLost: onceIn(5),
  favoured: { resume: 5, settleTooLate: 3 },
};
const SHARING = { to: ['today'], mailbox: ['all', 'red'], count: [1, 2], size: [9000, 1500], kind: ['acknowledge'] };
const JOINING = {
  groupId: ['a', 'b', 'c', 'd', 'e'],
  count: [3],
  stretch: [1],
  credit: [30],
  ttlDays: [0],
  maxInFlight: [0],
  preAcknowledged: [false],
  kind: ['acknowledge'],
  favoured: { grant: 2, send: 3, settle: 5, leave: 6, transact: 0, passDay: 0 },
};
const CROWDED = { mailbox: ['work'], maxDepth: [0], credit: [30, 3], delayDays: [0], favoured: { grant: 2, send: 2 } };
/** After each step, what waits goes to the cold store. A full Redis would bring nothing back. */
const COLD = {
  cold: [0, 0, 500].flatMap((head) => [2000, 30_000].map((segmentBytes) => ({ head, segmentBytes }))),
  storeFull: [false],
};
/** Every publish and commit takes the ways of a large one. */
const PIECEMEAL = { atOnce: [{ copies: 0, ranges: 0, instalment: 1 }] };
const SELECTORS = { selector: [undefined, 'red', 'blue'] };
const TOPICS = {
  to: ['today', 'today', 'archive', 'work'],
  mailbox: ['all', 'all', 'red', 'live', 'live', 'work', DEAD],
};
const SEEKING = {
  to: ['today', 'today', 'archive'],
  mailbox: ['all', 'all', 'red'],
  maxDepth: [0],
  size: [0, 300, 5000],
  storeFull: [false],
  favoured: { seek: 2 },
};

/**
 * Each theme dwells on a few features, which a draw from all of them at once would seldom bring together.
 * `favoured` multiplies the weights of operations, and a narrow theme needs fewer `runs` for each seed.
 * A theme names the `seed` of the quick run where the usual one does not reach its planted fault.
 */
export const THEMES = {
  'a queue with eager consumers': { ...PLAIN, ...CROWDED },
  'full queues and dying nodes': { ...PLAIN, ...STRAINED },
  bursts: { ...PLAIN, ...BURSTS },
  'long, even bursts': {
    ...PLAIN,
    ...BURSTS,
    priority: [4],
    delayDays: [0],
    ttlDays: [0, 0, 0, 0, 2],
    size: [0, 300],
    runs: 2,
  },
  groups: { ...PLAIN, ...GROUPS },
  'failures and backoff': { ...PLAIN, ...GROUPS, ...FAILING },
  expiry: { ...PLAIN, ...EXPIRING },
  selectors: { ...PLAIN, ...SELECTORS, count: [1, 2, 6, 25] },
  topics: { ...PLAIN, ...TOPICS, count: [1, 2, 6, 25] },
  'commits at the limits': { ...PLAIN, ...COMMITTING, runs: 2 },
  'lost replies and stale tokens': { ...PLAIN, ...RACING, runs: 2 },
  rates: { ...PLAIN, ...RATED, runs: 2 },
  'returns behind selectors': { ...PLAIN, ...CROWDED, ...RETURNING, runs: 2 },
  'passing queues': { ...PLAIN, ...PASSING, runs: 3 },
  'shared bodies': { ...PLAIN, ...SHARING, runs: 1 },
  'groups that move': { ...PLAIN, ...CROWDED, ...JOINING, runs: 3, seed: 1 },
  'histories and seeks': { ...PLAIN, ...GROUPS, ...SEEKING, runs: 2 },
  everything: {
    ...PLAIN,
    ...GROUPS,
    ...SELECTORS,
    to: ['work', 'work', 'other', 'today', 'passing'],
    mailbox: ['work', 'work', 'work', 'other', 'all', 'live', 'passing', DEAD],
    ratePerSecond: [0, 0, 0, DAILY_RATE],
    count: [1, 2, 6, 25],
  },
  'cold groups': { ...PLAIN, ...GROUPS, ...COLD, runs: 1 },
  'cold backlogs': { ...PLAIN, ...SELECTORS, ...COLD, to: ['work', 'work', 'today'], count: [1, 2, 6, 25], runs: 1 },
  'commits of many bursts': { ...PLAIN, ...COMMITTING, ...ADDING_UP, runs: 2, seed: 1 },
  'wide publishes': { ...PLAIN, ...TOPICS, ...PIECEMEAL, count: [1, 2, 6], favoured: { transact: 3 }, runs: 2 },
  instalments: { ...PLAIN, ...GROUPS, ...PIECEMEAL, credit: [30, 5], favoured: { transact: 6, grant: 2 }, runs: 2 },
};

if (process.env.MODEL_COLD) for (const theme of Object.values(THEMES)) Object.assign(theme, COLD);
if (process.env.MODEL_PIECEMEAL) for (const theme of Object.values(THEMES)) Object.assign(theme, PIECEMEAL);
