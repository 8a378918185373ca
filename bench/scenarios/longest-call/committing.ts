import { queue, type Session } from '#client';
import { KIBIBYTE } from '../../measure/bodies.js';
import { pipelined } from '../../measure/workloads.js';
import { formatted } from '../../report/results.js';
import { scaled } from '../scenario.js';
import { unalike, type Case } from './stage.js';

/** About as much as the default `maxTransactionWeight` admits. */
const [MOST_GROUPS, MOST_UNALIKE, MOST_QUEUES] = [3560, 2260, 2760];

export const sending: Case = async (stage, context) => {
  const [alike, others] = [
    scaled(context, stage.divided ? 49_000 : 50_000),
    scaled(context, stage.admitted(MOST_UNALIKE)),
  ];
  const groups = scaled(context, stage.admitted(MOST_GROUPS));
  return {
    [`A commit of ${formatted(groups)} sends to a queue, each of its own group`]: await stage.committing(
      groups,
      () => queue('grouped'),
      (number) => ({ groupId: `${number}` }),
    ),
    [`A commit of ${formatted(alike)} sends to a queue`]: await stage.committing(alike, () => queue('alike')),
    [`A commit of ${formatted(others)} unalike sends to a queue`]: await stage.committing(
      others,
      () => queue('unalike'),
      unalike,
    ),
  };
};

export const scattering: Case = async (stage, context) => {
  const count = scaled(context, stage.admitted(MOST_QUEUES));
  const value = await stage.committing(count, (number) => queue(`new-${number}`));
  return { [`A commit of ${formatted(count)} sends, each to a new queue`]: value };
};

export const settling: Case = async (stage, context) => {
  const [connection, count, work] = [await stage.node.connect(), scaled(context, 10_000), queue('work')];
  const producer = (await connection.createSession()).createProducer(work);
  await pipelined(count, (number) => producer.send(KIBIBYTE.numbered(number), { groupId: `${number}` }));
  const holdingAll = async (end: (session: Session) => Promise<void>): Promise<number> => {
    const session = await connection.createSession({ acknowledge: 'transacted' });
    const consumer = await session.createConsumer(work, { prefetch: count });
    await stage.begin(session);
    await pipelined(count, () => consumer.receive(), 1);
    const value = await stage.longest(() => end(session));
    await session.close();
    return value;
  };
  const messages = `${formatted(count)} messages, each of its own group`;
  return {
    [`A rollback of ${messages}`]: await holdingAll((session) => session.rollback()),
    [`Closing a session that holds ${messages}`]: await holdingAll((session) => session.close()),
    [`A commit that acknowledges ${messages}`]: await holdingAll((session) => session.commit()),
  };
};
