import {
  checkDestination,
  checkName,
  checkPattern,
  checkNewName,
  describeMailbox,
  PenstockError,
  quoted,
  topic,
  type MailboxName,
} from '#model';
import { compileSelector } from '#selector';
import { addressOf, nameAt, type DefinitionChanges, type SettingsRule } from '#store';
import { checkedAddress, checkSettings } from './administration.js';
import { directoryKey } from './directory.js';
import { checkPin, honourAllPins } from './placement.js';
import {
  sameDefinition,
  scheduleFor,
  toStored,
  type Schedule,
  type ScheduleDefinition,
} from '../scheduling/schedule.js';
import { everySchedule } from '../scheduling/schedules.js';
import type { Access } from '../security/access.js';
import { checkPolicy, checkPolicyCount } from '../security/policies.js';
import type { Policy } from '../security/policy.js';
import { POLICIES_KEY } from '../security/records.js';
import { startOf } from '../consuming/seeking.js';
import { subscriptionOf } from '../consuming/subscriptions.js';
import {
  definitionsOf,
  type Definitions,
  type DurableSubscription,
  type QueueDefinition,
} from './current-definitions.js';

/** They are checked by one call, which holds Redis up while it runs. */
const MOST_CHANGES = 5000;
const MOST_MISTAKES = 20;

export interface Change {
  readonly action: 'create' | 'update' | 'remove';
  readonly subject: string;
}

interface Sections extends Definitions {
  readonly schedules: readonly { readonly name: string }[];
}
type WantedDefinitions = Partial<Definitions> & {
  /** The least number, so that an earlier export can still be applied. */
  readonly partitions?: number | undefined;
  readonly schedules?: readonly ScheduleDefinition[];
};
type Item<Section extends keyof Sections> = Sections[Section][number];

/** Text that is equal for equal values, whatever the order of their keys. */
function canonical(value: unknown): string {
  const isRecord = (each: unknown): each is object => typeof each === 'object' && each !== null && !Array.isArray(each);
  return JSON.stringify(value, (_key, each: unknown) =>
    isRecord(each) ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1))) : each,
  );
}

function sameSettings(wanted: QueueDefinition, existing: QueueDefinition): boolean {
  return !wanted.settings || canonical(wanted.settings) === canonical(existing.settings ?? {});
}

function filterText({ topic: name, selector, shared = true, noLocal = false }: DurableSubscription): string {
  return canonical([name, selector?.trim() ?? '', noLocal && !shared]);
}

/** The fields that name something, at any depth. */
const NAMING_FIELDS = ['name', 'clientId', 'topic', 'pattern', 'deadLetterQueue', 'expiryQueue'];

/** A name that is stored already passes, so that an export can always be applied. */
function checkNewNames(wanted: object, existing: object | undefined): void {
  for (const [field, value] of Object.entries(wanted) as [string, unknown][]) {
    const stored = (existing as Record<string, unknown> | undefined)?.[field];
    if (typeof value === 'object' && value !== null) checkNewNames(value, stored as object | undefined);
    else if (typeof value === 'string' && value !== stored && NAMING_FIELDS.includes(field)) checkNewName(field, value);
  }
}

/** How one section of the file is compared with what exists. */
interface Comparison<Thing> {
  key(thing: Thing): string;
  subject(thing: Thing): string;
  /** Throws if the item is wrong. Returns whether anything needs to be written. */
  stage(wanted: Thing, existing: Thing | undefined): boolean;
}

/** What applying a file would do, and all that is wrong with it. */
class Plan {
  readonly changes: Change[] = [];
  /** Each starts with its place, as in `queues[2]: `. */
  readonly mistakes: string[] = [];
  readonly writes: DefinitionChanges = { mailboxes: [], rules: [], entries: [], records: [], schedules: [] };

  constructor(
    private readonly access: Access,
    private readonly wanted: Partial<Sections>,
    private readonly current: Sections,
    private readonly partitions: number,
  ) {
    this.compare('queues', {
      key: ({ name }) => name,
      subject: ({ name }) => describeMailbox({ kind: 'queue', name }),
      stage: (queue, existing) => this.stageQueue(queue, existing),
    });
    this.compare('subscriptions', {
      key: (named) => addressOf({ ...named, kind: 'subscription' }),
      subject: (named) => describeMailbox({ ...named, kind: 'subscription' }),
      stage: (subscription, existing) => this.stageSubscription(subscription, existing),
    });
    this.compare('rules', {
      key: ({ kind, pattern }) => `${kind}:${pattern}`,
      subject: ({ kind, pattern }) => `${kind} rule ${quoted(pattern)}`,
      stage: (rule, existing) => this.stageRule(rule, existing),
    });
    this.compare('directory', {
      key: ({ name }) => directoryKey(name),
      subject: ({ name }) => `directory name ${quoted(name)}`,
      stage: (binding, existing) => this.stageBinding(binding, existing),
    });
    this.compare('schedules', {
      key: ({ name }) => name,
      subject: ({ name }) => `schedule ${quoted(name)}`,
      stage: (schedule, existing) =>
        this.stageSchedule(schedule as ScheduleDefinition, existing as Schedule | undefined),
    });
    if (wanted.policies) this.comparePolicies(wanted.policies);
  }

  private compare<Section extends keyof Sections>(section: Section, how: Comparison<Item<Section>>): void {
    const current: readonly Item<Section>[] = this.current[section];
    const wanted: readonly Item<Section>[] = this.wanted[section] ?? [];
    const [existing, seen] = [new Map(current.map((thing) => [how.key(thing), thing])), new Set<string>()];
    for (const [index, thing] of wanted.entries()) {
      if (this.mistakes.length >= MOST_MISTAKES) return;
      try {
        const [key, subject] = [how.key(thing), how.subject(thing)];
        if (seen.has(key)) throw new PenstockError('INVALID_ARGUMENT', `The ${subject} is defined twice`);
        seen.add(key);
        if (section !== 'schedules') checkNewNames(thing, existing.get(key));
        if (how.stage(thing, existing.get(key)))
          this.changes.push({ action: existing.has(key) ? 'update' : 'create', subject });
      } catch (error) {
        if (!(error instanceof PenstockError)) throw error;
        this.mistakes.push(`${section}[${index}]: ${error.message}`);
      }
    }
  }

  private stageQueue(queue: QueueDefinition, existing: QueueDefinition | undefined): boolean {
    const address = checkedAddress({ kind: 'queue', name: queue.name });
    checkSettings(queue.settings);
    checkPin(queue.settings, 'queue', this.partitions);
    if (existing && sameSettings(queue, existing)) return false;
    this.writes.mailboxes.push({ address, own: queue.settings });
    return true;
  }

  private stageSubscription(wanted: DurableSubscription, existing: DurableSubscription | undefined): boolean {
    const { name, clientId, selector, shared = true, noLocal, settings } = wanted;
    checkedAddress({ kind: 'subscription', name, clientId });
    checkSettings(settings);
    checkPin(settings, 'subscription', this.partitions);
    compileSelector(selector);
    const source = {
      destination: topic(wanted.topic),
      selector,
      noLocal,
      subscription: { name, shared, durable: true },
    };
    const { address, definition } = subscriptionOf(source, { id: '', clientId }, '');
    const from = startOf(this.access.host, { ...source, startAt: wanted.startAt })?.from;
    if (existing && (existing.shared ?? true) !== shared) {
      throw new PenstockError('SUBSCRIPTION_CONFLICT', `It exists with "shared: ${!shared}"; delete it to change that`);
    }
    const sameFilter = existing && filterText(existing) === filterText(wanted);
    if (sameFilter && sameSettings(wanted, existing)) return false;
    // The store must not refuse one item after it has written another, and the file's rules may allow the topic.
    const [terms, onChange] = [{ anyTopic: true }, sameFilter ? 'keep' : 'update'] as const;
    this.writes.mailboxes.push({ address, own: settings, definition: { ...definition, terms, from }, onChange });
    return true;
  }

  private stageRule(rule: SettingsRule, existing: SettingsRule | undefined): boolean {
    checkName('pattern', rule.pattern);
    checkPattern(rule.pattern);
    checkSettings(rule.settings, rule.kind);
    checkPin(rule.settings, rule.kind, this.partitions);
    if (canonical(rule) === canonical(existing)) return false;
    this.writes.rules.push(rule);
    return true;
  }

  private stageBinding({ name, object }: Item<'directory'>, existing: Item<'directory'> | undefined): boolean {
    if (object.kind !== 'connection-factory') checkDestination(object);
    if (canonical(object) === canonical(existing?.object)) return false;
    this.writes.entries.push({ key: directoryKey(name), value: object });
    return true;
  }

  private stageSchedule(wanted: ScheduleDefinition, existing: Schedule | undefined): boolean {
    const schedule = scheduleFor(this.access, wanted, existing);
    if (existing && sameDefinition(schedule, existing)) return false;
    this.writes.schedules.push({ name: wanted.name, wanted: toStored(schedule), isNew: !existing });
    return true;
  }

  /**
   * The file's list replaces all the policies, since their order matters and one that was left behind would still grant
   * access.
   */
  private comparePolicies(wanted: readonly Policy[]): void {
    const { policies: current } = this.current;
    const subject = ({ name }: Policy): string => `policy ${quoted(name)}`;
    checkPolicyCount(wanted);
    this.compare('policies', {
      key: ({ name }) => name,
      subject,
      stage: (policy, existing) => {
        if (canonical(policy) === canonical(existing)) return false;
        checkPolicy(policy);
        return true;
      },
    });
    const [before, after] = [current.map(subject), wanted.map(subject)];
    for (const gone of before.filter((each) => !after.includes(each)))
      this.changes.push({ action: 'remove', subject: gone });
    if (
      canonical(before.filter((each) => after.includes(each))) !==
      canonical(after.filter((each) => before.includes(each)))
    ) {
      this.changes.push({ action: 'update', subject: 'the order of the policies' });
    }
    if (canonical(wanted) !== canonical(current))
      this.writes.records.push({ key: POLICIES_KEY, json: JSON.stringify(wanted) });
  }
}

/** A file takes effect in steps, so a client may have made one of its subscriptions first, and in the other way. */
async function checkSharing({ host }: Access, { mailboxes }: DefinitionChanges): Promise<void> {
  await host.store.caughtUp();
  for (const { address, definition } of mailboxes) {
    const subscription = nameAt(address) as MailboxName;
    if (!definition || host.catalog.definitionOf(subscription)?.shared !== !definition.shared) continue;
    const problem = `a client has meanwhile made the ${describeMailbox(subscription)} with "shared: ${!definition.shared}"`;
    throw new PenstockError('SUBSCRIPTION_CONFLICT', `The rest of the file was applied, but ${problem}`);
  }
}

/** Makes and changes what is wanted, all or nothing. It deletes no message, and nothing else but policies. */
export async function applyDefinitions(access: Access, wanted: WantedDefinitions, dryRun: boolean): Promise<Change[]> {
  access.require('administer');
  const current = {
    ...(await definitionsOf(access)),
    schedules: wanted.schedules?.length ? await everySchedule(access.host) : [],
  };
  const count = await access.host.reader.partitions();
  const partitions = Math.max(count, wanted.partitions ?? 1);
  const { changes, mistakes, writes } = new Plan(access, wanted, current, partitions);
  if (partitions > count) {
    access.require('administer-cluster');
    changes.unshift({ action: 'update', subject: `the number of partitions, from ${count} to ${partitions}` });
  }
  if (mistakes.length > 0) throw new PenstockError('INVALID_ARGUMENT', mistakes.join('\n'));
  if (changes.length > MOST_CHANGES) {
    throw new PenstockError(
      'LIMIT_EXCEEDED',
      `That is ${changes.length} changes, over the limit of ${MOST_CHANGES}; split the file`,
    );
  }
  if (dryRun) return changes;
  // It comes first, so that the file's queues spread over the new partitions.
  if (partitions > count) await access.host.raisePartitions(partitions);
  if (changes.length > 0) await access.host.store.admin.define(writes);
  await checkSharing(access, writes);
  // Even with no change, so that a repeat ends what a failure cut short.
  const settings = [...(wanted.queues ?? []), ...(wanted.rules ?? [])].map((each) => each.settings);
  if (settings.some((each) => each?.partition !== undefined)) await honourAllPins(access.host);
  return changes;
}
