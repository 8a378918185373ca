import { z } from 'zod';
import { DESTINATION_KINDS, MOST_KEPT, ON_CHANGE, type Method, type Params } from '#model';

const handle = z.int().min(1);
const count = z.int().min(0);
/** One check for the whole list, since `z.array` would report every wrong item. */
const tags = z.custom<number[]>(
  (list) => Array.isArray(list) && list.every((tag) => Number.isSafeInteger(tag) && tag >= 1),
  'expected a list of tags',
);
const destination = z.strictObject({ kind: z.enum(DESTINATION_KINDS), name: z.string() });

const source = z.strictObject({
  destination,
  selector: z.string().optional(),
  noLocal: z.boolean().optional(),
  retained: z.boolean().optional(),
  startAt: z.string().optional(),
  subscription: z
    .strictObject({
      name: z.string(),
      durable: z.boolean(),
      shared: z.boolean(),
      onChange: z.enum(ON_CHANGE).optional(),
    })
    .optional(),
});

const keptDeliveries = z.strictObject({
  consumer: handle,
  source,
  holder: z.string().regex(/^\S{1,100} \S{1,100}$/, 'expected the holder that the broker gave'),
  deliveries: z.custom<number[]>(
    (list) =>
      Array.isArray(list) && list.length % 3 === 0 && list.every((each) => Number.isSafeInteger(each) && each >= 1),
    'expected the tag, key and token of each delivery',
  ),
});

const kept = z
  .custom<unknown>((list) => Array.isArray(list) && list.length <= MOST_KEPT, `expected a list of at most ${MOST_KEPT}`)
  .pipe(z.array(keptDeliveries))
  .refine((list) => new Set(list.map(({ consumer }) => consumer)).size === list.length, 'a consumer is listed twice');

export const REQUEST_SCHEMAS: { [Name in Method]: z.ZodType<Params<Name>> } = {
  open: z.strictObject({
    credentials: z
      .union(
        [z.strictObject({ username: z.string(), password: z.string() }), z.strictObject({ token: z.string() })],
        'expected a username and a password, or a token',
      )
      .optional(),
    vhost: z.string().optional(),
    clientId: z.string().optional(),
    resumeToken: z.string().length(32).optional(),
    kept: kept.optional(),
  }),
  close: z.strictObject({ resuming: z.boolean().optional() }),
  attach: z.strictObject({
    consumer: handle,
    source,
    acknowledge: z.enum(['explicit', 'automatic', 'pre']),
    keepable: z.boolean().optional(),
  }),
  detach: z.strictObject({ consumer: handle, keepTags: tags.optional(), resuming: z.boolean().optional() }),
  drain: z.strictObject({ consumer: handle }),
  extend: z.strictObject({ consumer: handle }),
  dropped: z.strictObject({ as: z.enum(['discarded', 'expired']) }),
  commit: z.strictObject({ transaction: handle, sequence: count, floor: count }),
  rollback: z.strictObject({ transaction: handle, reason: z.string().optional() }),
  outcome: z.strictObject({ sequence: handle }),
  unsubscribe: z.strictObject({ name: z.string() }),
  seek: z.strictObject({ name: z.string(), to: z.string() }),
  createTemporary: z.strictObject({ kind: z.enum(['temporary-queue', 'temporary-topic']) }),
  deleteTemporary: z.strictObject({ destination }),
  browse: z.strictObject({
    consumer: handle,
    queue: z.strictObject({ kind: z.enum(['queue', 'temporary-queue']), name: z.string() }),
    selector: z.string().optional(),
    limit: z.int().min(1).max(1000),
    cursor: z.string().optional(),
  }),
  lookup: z.strictObject({ name: z.string() }),
  setSchedule: z
    .strictObject({
      ...{ cron: z.string(), timeZone: z.string(), everyMs: z.number(), paused: z.boolean() },
      ...{ ttlMs: count, delayMs: count, mandatory: z.boolean(), retain: z.boolean() },
    })
    .partial()
    .extend({ name: z.string(), envelope: z.base64() }),
  getSchedule: z.strictObject({ name: z.string() }),
  listSchedules: z.strictObject({ cursor: z.string().optional() }),
  pauseSchedule: z.strictObject({ name: z.string(), paused: z.boolean() }),
  runSchedule: z.strictObject({ name: z.string(), dedupeId: z.string().optional() }),
  deleteSchedule: z.strictObject({ name: z.string() }),
};

export const SETTLE_DETAILS = z.strictObject({ delayMs: count.optional(), reason: z.string().optional() });

export const HAND_BACK_DETAILS = z.strictObject({
  source: destination,
  deliveries: handle,
  attempts: count,
  reason: z.string(),
});
