// What clients do. An operation has a `weight`, the `args` to draw for it, and `apply`, which acts on the store and
// on the model. One that is `repeatable` is also tried with a node losing a reply from Redis, and with Redis full.
import fc from 'fast-check';
import { outcomeOf } from '../store/two-engines.js';
import { IDLE } from './run.js';
import { DEAD, waitMs } from './settings.js';

const AMPLE_BYTES = 2 ** 40;

/** Which of its deliveries, oldest first, a consumer settles. */
const PICKS = {
  all: (held) => held,
  one: (held, at) => held.slice(at % held.length).slice(0, 1),
  oldest: (held, at) => held.slice(0, at + 1),
  newest: (held, at) => held.slice(-at - 1),
  allButOne: (held, at) => held.toSpliced(at % held.length, 1),
  everyOther: (held, at) => held.filter((_, index) => index % 2 === at % 2),
  reversed: (held) => held.toReversed(),
  rotated: (held, at) => [...held.slice(at), ...held.slice(0, at)],
};
const picking = { pick: fc.constantFrom(...Object.keys(PICKS)), at: fc.nat(20) };

const deliveriesOf = (messages) => messages.map(({ delivery }) => delivery);
const inOrderOfDelivery = (consumer) =>
  consumer.mailbox.heldBy(consumer).sort((a, b) => a.delivery.tag - b.delivery.tag);
const picked = (consumer, { pick, at }) => PICKS[pick](inOrderOfDelivery(consumer), at);

/** Prefers a consumer that holds something, so that few steps are wasted. */
export function holderAt(run, index) {
  const holders = [...run.consumers.values()].filter((consumer) => consumer.mailbox.heldBy(consumer).length > 0);
  return holders[index % holders.length];
}

export function sendAll({ connection }, sends) {
  return Promise.all(sends.map(({ request, identity }) => outcomeOf(connection.send(request, identity))));
}

export async function grant(run, { consumer: index, credit }) {
  const consumer = await run.consumer(index);
  Object.assign(consumer, { credit, taken: consumer.received });
  consumer.real.flow({ messages: consumer.received + credit, bytes: AMPLE_BYTES, taken: consumer.taken });
}

export const CLIENT_OPERATIONS = {
  /** The sends leave in one call, so all are stored before any is delivered. */
  send: {
    weight: 10,
    repeatable: true,
    args: ({ node, burst }) => ({ node, burst, identified: fc.boolean() }),
    async apply(run, { node: index, burst, identified }) {
      const node = run.nodes.all[index];
      const composed = run.compose(node, burst);
      if (!run.model.isPredictable(composed)) return;
      const sends = composed.map((send) => ({ ...send, identity: identified ? node.nextIdentity() : undefined }));
      const expected = sends.map((send) => {
        if (!run.model.hasRoomFor([send])) return 'MAILBOX_FULL';
        if (run.model.storeFull) return 'STORE_FULL';
        run.model.store(send);
        return 'stored';
      });
      expect(await sendAll(node, sends)).toEqual(expected);
      if (identified) run.repeatable = { node, sends, expected };
    },
  },

  sendAgain: {
    weight: 1,
    args: () => ({ from: fc.nat(3) }),
    async apply(run, { from }) {
      if (!run.repeatable) return IDLE;
      const { node, sends, expected } = run.repeatable;
      expect(await sendAll(node, sends.slice(from))).toEqual(expected.slice(from));
    },
  },

  grant: { weight: 9, repeatable: true, args: ({ consumer, credit }) => ({ consumer, credit }), apply: grant },

  settle: {
    weight: 12,
    repeatable: true,
    args: ({ consumer, kind }) => ({
      consumer,
      ...picking,
      kind,
      delayDays: fc.constantFrom(undefined, undefined, undefined, 0, 1, 2),
      recall: fc.constantFrom(undefined, undefined, 'group', 'all'),
    }),
    async apply(run, { consumer: index, kind, delayDays, recall: wanted, ...pick }) {
      const consumer = holderAt(run, index);
      const messages = consumer ? picked(consumer, pick) : [];
      if (messages.length === 0) return IDLE;
      const { mailbox, real } = consumer;
      // Dead letters of different priorities have no known order, and so no known followers.
      const recall = kind === 'acknowledge' || mailbox.name === DEAD ? undefined : wanted;
      await real.settle(deliveriesOf(messages), { kind, reason: 'test', delayMs: waitMs(delayDays), recall });
      for (const message of messages) mailbox.settle(message, kind, delayDays);
      const recalled = recall === 'all' ? mailbox.heldBy(consumer) : mailbox.followers(consumer, messages);
      for (const message of recall ? recalled : []) mailbox.settle(message, 'release');
    },
  },

  /** Sends to any destinations, and settles part of what a consumer holds. */
  transact: {
    weight: 4,
    repeatable: true,
    args: ({ consumer, burst, kind }) => ({
      consumer,
      ...picking,
      kind: fc.oneof(fc.constant('acknowledge'), kind),
      bursts: fc.array(burst, { maxLength: 2 }),
      end: fc.constantFrom('commit', 'commit', 'commit', 'rollback'),
    }),
    async apply(run, { consumer: index, kind, bursts, end, ...pick }) {
      const consumer = holderAt(run, index) ?? (await run.consumer(index));
      const [{ node, mailbox, real }, messages] = [consumer, picked(consumer, pick)];
      const [transaction, sends] = [node.connection.transaction(), bursts.flatMap((each) => run.compose(node, each))];
      if (!run.model.isPredictable(sends)) return;
      for (const { request } of sends) transaction.send(request);
      if (messages.length > 0) transaction.settle(real, deliveriesOf(messages), { kind, reason: 'test' });

      run.gradual ||= run.setUp.atOnce !== undefined && kind !== 'acknowledge';
      let committed = false;
      if (end === 'rollback') await transaction.rollback();
      else {
        const allowed = run.model.mayCommit(sends, kind === 'acknowledge' ? messages : []);
        const outcome = await outcomeOf(transaction.commit(node.nextIdentity()));
        expect(allowed.map((fits) => (fits ? 'stored' : 'TRANSACTION_ROLLED_BACK'))).toContain(outcome);
        committed = outcome === 'stored';
      }
      for (const send of committed ? sends : []) run.model.store(send);
      for (const message of messages)
        mailbox.settle(message, committed ? kind : end === 'commit' ? 'postpone' : 'retry');
    },
  },

  leave: {
    weight: 2,
    repeatable: true,
    args: ({ consumer }) => ({ consumer, cause: fc.constantFrom('unseen', 'seen', 'lost') }),
    async apply(run, { consumer: index, cause: wanted }) {
      const consumer = run.consumers.get(index);
      if (!consumer) return IDLE;
      const { mailbox } = consumer;
      // A lost consumer's oldest message is blamed. That is tried only where "oldest" has one meaning, and the
      // mailbox outlives the consumer.
      const isClear =
        mailbox.heldBy(consumer)[0] === inOrderOfDelivery(consumer)[0] &&
        mailbox.name !== DEAD &&
        (mailbox.disposeAfterDays !== 0 || mailbox.consumers.size > 1);
      const cause = wanted === 'lost' && !isClear ? 'seen' : wanted;
      await consumer.real.close(cause);
      run.consumers.delete(index);
      run.model.detach(consumer, (_, at) =>
        cause === 'unseen' ? 'release' : cause === 'lost' && at === 0 ? 'retry' : 'requeue',
      );
    },
  },
};
