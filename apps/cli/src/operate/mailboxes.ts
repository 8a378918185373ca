import { InvalidArgumentError, type Command } from 'commander';
import { counted, DEAD_LETTER_PREFIX, PenstockError, quoted, type ReplayStart } from '#model';
import { confirm, withYesFlag } from '../common/confirm.js';
import type { BrokerFlags } from '../common/flags.js';
import { printOutcome } from '../common/output.js';
import { withProgress } from '../common/progress.js';
import { restOf } from '../common/rest.js';
import { addGiveUp } from './cold.js';
import { addSeek, startText } from './history.js';
import { actOn, addBrowse, withChoiceFlags, type ChoiceFlags } from './messages.js';
import { addRelocate } from './partitions.js';
import { addListing, MAILBOX_COLUMNS, showStatus } from './reports.js';
import { mailboxVerb, type Kind, type MailboxReport, type Target } from './target.js';

interface CreateFlags extends BrokerFlags {
  readonly set?: object;
  readonly selector?: string;
  readonly onChange?: string;
  readonly startAt?: string;
}

function addSetting(text: string, earlier: object | undefined): object {
  const [, name, value = ''] = /^(\w+)=(.+)$/s.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError('Expected NAME=VALUE, such as maxDepth=1000.');
  if (/(?:Queue|Key)$/.test(name)) return { ...earlier, [name]: value };
  if (/^\d*\.?\d+$/.test(value)) return { ...earlier, [name]: Number(value) };
  return { ...earlier, [name]: /^(?:true|false)$/.test(value) ? value === 'true' : value };
}

async function create(target: Target, flags: CreateFlags, definition?: object): Promise<void> {
  const answer = await target.call<{ start?: ReplayStart }>('PUT', [], {
    body: { ...definition, settings: flags.set },
  });
  printOutcome(flags, answer, `The ${target.kind} ${target.name} is there.${startText(answer.start)}`);
}

async function purge(target: Target, flags: ChoiceFlags): Promise<void> {
  if ((flags.id ?? flags.selector ?? flags.count) !== undefined) return actOn(target, 'delete', flags);
  const before = await target.status();
  const all = counted(before.ready + before.scheduled, 'message');
  await confirm(flags, `Purge ${all} from ${target.name}?`);
  const { purged } = await withProgress(
    () => target.progress('Purged', before, all),
    () => target.call<{ purged: number }>('DELETE', ['messages']),
  );
  printOutcome(flags, { done: purged, skipped: 0 }, `Purged ${counted(purged, 'message')}.`);
}

async function remove(target: Target, flags: ChoiceFlags): Promise<void> {
  const { ready, inFlight, scheduled } = await target.status();
  await confirm(flags, `Delete ${target.name} with its ${counted(ready + inFlight + scheduled, 'message')}?`);
  printOutcome(flags, await target.call('DELETE', []), `Deleted ${target.name}.`);
}

/** `dlq purge orders` must not purge the queue itself. */
async function checkDeadLetterQueue(command: Command): Promise<void> {
  const [name = ''] = command.args;
  if (name.startsWith(DEAD_LETTER_PREFIX)) return;
  const query = { show: 'dead-letters', search: name };
  for await (const queue of restOf(command.opts<BrokerFlags>()).list<MailboxReport>('/v1/mailboxes', 'items', query)) {
    if (queue.name === name) return;
  }
  const remedy = `Did you mean ${quoted(DEAD_LETTER_PREFIX + name)}? For any other queue, use "penstock queue"`;
  throw new PenstockError('INVALID_ARGUMENT', `${quoted(name)} is not a dead-letter queue. ${remedy}`);
}

function addPurge(parent: Command, kind: Kind): Command {
  return withChoiceFlags(
    mailboxVerb(parent, kind, [`purge <${kind}>`, 'delete its ready and scheduled messages, or chosen ones'], purge),
  );
}

function addCommonVerbs(parent: Command, kind: Kind): void {
  const switching = (route: string, outcome: string) => async (target: Target, flags: BrokerFlags) =>
    printOutcome(flags, await target.call('POST', [route]), `${outcome} ${target.name}.`);
  const release = async (target: Target, id: string, flags: BrokerFlags): Promise<void> =>
    printOutcome(flags, await target.call('POST', ['messages', id, 'release']), `Released ${id}.`);
  const move = (target: Target, to: string, flags: ChoiceFlags): Promise<void> => actOn(target, 'move', flags, to);

  mailboxVerb(parent, kind, [`info <${kind}>`, 'show its counts and consumers, and why it is stuck'], showStatus).alias(
    'why',
  );
  addBrowse(parent, kind);
  mailboxVerb(parent, kind, [`pause <${kind}>`, 'stop delivering'], switching('pause', 'Paused'));
  mailboxVerb(parent, kind, [`resume <${kind}>`, 'deliver again'], switching('resume', 'Resumed'));
  mailboxVerb(parent, kind, [`release <${kind}> <id>`, 'make a held or scheduled message ready now'], release);
  withChoiceFlags(mailboxVerb(parent, kind, [`move <${kind}> <to>`, 'move its ready messages to a queue'], move));
  addPurge(parent, kind);
  addGiveUp(parent, kind);
  withYesFlag(mailboxVerb(parent, kind, [`delete <${kind}>`, 'delete it with its messages'], remove));
}

export function addMailboxCommands(program: Command): void {
  const setting = [
    '--set <name=value>',
    'one of its own settings, such as maxDepth=1000; repeatable',
    addSetting,
  ] as const;
  const listing = { route: '/v1/mailboxes', columns: MAILBOX_COLUMNS };
  addBrowse(program, 'queue');

  const queues = program.command('queue').description('see and mend queues');
  addListing(queues, 'list', 'queues', { ...listing, show: 'queues' });
  mailboxVerb(
    queues,
    'queue',
    ['create <queue>', 'make a queue, or replace its settings'],
    (target, flags: CreateFlags) => create(target, flags),
  ).option(...setting);
  addRelocate(queues, 'queue');
  addCommonVerbs(queues, 'queue');

  const subscriptions = program.command('subscription').description('see and mend subscriptions');
  addListing<MailboxReport>(subscriptions, 'list', 'subscriptions', {
    ...listing,
    show: 'subscriptions',
    columns: { ...MAILBOX_COLUMNS, topic: ({ topic }) => topic },
  });
  mailboxVerb(
    subscriptions,
    'subscription',
    ['create <subscription> <topic>', 'make a shared, durable subscription'],
    (target, topic: string, flags: CreateFlags) =>
      create(target, flags, { topic, selector: flags.selector, onChange: flags.onChange, startAt: flags.startAt }),
  )
    .option('--selector <selector>', 'keep only the messages that match')
    .option('--start-at <time>', "begin in the topic's history: earliest, or an ISO time")
    .option('--on-change <how>', 'where it exists with another topic or selector: refuse, update or replace')
    .option(...setting);
  addSeek(subscriptions);
  addCommonVerbs(subscriptions, 'subscription');

  const dead = program.command('dlq').description('see and replay dead letters');
  addListing(dead, 'list', 'dead-letter queues', { ...listing, show: 'dead-letters' });
  addBrowse(dead, 'queue').hook('preAction', checkDeadLetterQueue);
  withChoiceFlags(
    mailboxVerb(
      dead,
      'queue',
      ['replay <queue>', 'move dead letters back to where they came from'],
      (target, flags: ChoiceFlags) => actOn(target, 'replay', flags),
    ),
  );
  addPurge(dead, 'queue').hook('preAction', checkDeadLetterQueue);
}
