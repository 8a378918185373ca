import { topic, type SendOptions } from '#client';
import { times } from '../../lists.js';
import { KIBIBYTE } from '../../measure/bodies.js';
import { pipelined } from '../../measure/workloads.js';
import { formatted } from '../../report/results.js';
import { scaled } from '../scenario.js';
import { unalike, type Case, type Stage } from './stage.js';

const WIDE = topic('wide');

/** About as many as the default `maxTransactionWeight` admits for five unalike publishes. */
const MOST_SUBSCRIPTIONS = 920;
const SUBSCRIPTIONS = 10_000;

const MOST_DEFINITIONS = 5000;

async function subscribe(stage: Stage, count: number, settings?: object): Promise<void> {
  const all = times(count, (number) => ({ name: `wide-${number}`, topic: WIDE.name, settings }));
  while (all.length > 0) await stage.ask('POST /v1/definitions', { subscriptions: all.splice(0, MOST_DEFINITIONS) });
}

export const defining: Case = async (stage, context) => {
  const count = scaled(context, MOST_DEFINITIONS);
  const made = await stage.longest(() => subscribe(stage, count));
  const changed = await stage.longest(() => subscribe(stage, count, { maxDepth: 5 }));
  return { [`Definitions that make, or change, ${formatted(count)} subscriptions`]: Math.max(made, changed) };
};

export const publishing: Case = async (stage, context) => {
  const [count, retain] = [scaled(context, SUBSCRIPTIONS), stage.divided];
  await subscribe(stage, count);
  const producer = (await (await stage.node.connect()).createSession()).createProducer(WIDE);
  const publish = (options?: SendOptions): Promise<number> =>
    stage.longest(() => producer.send(KIBIBYTE.numbered(0), { ...options, retain }));
  const replace = async (): Promise<number> => {
    await stage.ask('PUT /v1/settings/subscription/>', { lastValueKey: 'share' });
    return Math.max(await publish({ properties: { share: 'a' } }), await publish({ properties: { share: 'a' } }));
  };
  const subscriptions = `${formatted(count)} subscriptions`;
  return {
    [`The first publish to ${subscriptions}`]: await publish(),
    [`A commit of 5 publishes to ${subscriptions}`]: await stage.committing(
      5,
      () => WIDE,
      () => ({ retain }),
    ),
    [`A publish with a group, a delay and a time to live to ${subscriptions}`]: await publish({
      ...unalike(0),
      ...(retain && { delayMs: 0 }),
    }),
    [`A publish that replaces by lastValueKey in ${subscriptions}`]: await replace(),
  };
};

export const publishingToConsumers: Case = async (stage, context) => {
  const [connection, count] = [await stage.node.connect(), scaled(context, SUBSCRIPTIONS)];
  const session = await connection.createSession({ acknowledge: 'individual' });
  await subscribe(stage, count);
  await pipelined(count, (number) => session.createSharedDurableConsumer(WIDE, `wide-${number}`));
  const publish = (): Promise<unknown> =>
    session.createProducer(WIDE).send(KIBIBYTE.numbered(0), { retain: stage.divided });
  return {
    [`A publish to ${formatted(count)} subscriptions, each with a consumer`]: await stage.longest(publish),
    [`Closing a connection with ${formatted(count)} consumers`]: await stage.longest(() => connection.close()),
  };
};

export const publishingUnalike: Case = async (stage, context) => {
  const count = scaled(context, stage.admitted(MOST_SUBSCRIPTIONS));
  await subscribe(stage, count);
  const value = await stage.committing(5, () => WIDE, unalike);
  return { [`A commit of 5 unalike publishes to ${formatted(count)} subscriptions`]: value };
};
