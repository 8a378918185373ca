import { z } from 'zod';
import type { MailboxReport } from '#engine';
import { COUNTED_EVENTS } from '#store';
import { destinationSettings, pageQuery } from './schemas.js';

export const browseQuery = pageQuery.extend({ selector: z.string().optional() });
export const deleted = z.object({ deleted: z.int().describe('The messages that it held') });

export const mailboxSchema = z.object({
  name: z.string(),
  partition: z.int().describe('Where it lies now'),
  ready: z.int(),
  inFlight: z.int().describe('Delivered, and not yet acknowledged'),
  scheduled: z.int().describe('Delayed, or backing off'),
  consumers: z.int(),
  bytes: z.int(),
  cold: z
    .object({ messages: z.int(), bytes: z.int(), segments: z.int() })
    .optional()
    .describe('The part that is in the cold store'),
  createdAt: z.int(),
  counts: z.record(z.enum(COUNTED_EVENTS), z.int()),
  settings: destinationSettings,
});
export type MailboxJson = z.infer<typeof mailboxSchema>;

export function mailboxJson(report: MailboxReport): MailboxJson {
  const { mailbox, partition, ready, inFlight, scheduled, consumers, bytes, cold, createdAt, counts, settings } =
    report;
  return {
    name: mailbox.name,
    partition,
    ready,
    inFlight,
    scheduled,
    consumers,
    bytes,
    cold,
    createdAt,
    counts,
    settings,
  };
}
