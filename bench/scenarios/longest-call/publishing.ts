import { topic, type SendOptions } from '#client';
import { KIBIBYTE } from '../../measure/bodies.js';
import { pipelined } from '../../measure/workloads.js';
import { formatted } from '../../report/results.js';
import { scaled } from '../scenario.js';
import { unalike, type Case, type Stage } from './stage.js';

const WIDE = topic('wide.all');

/** About as many as the default `maxTransactionWeight` admits for five unalike publishes. */
const MOST_SUBSCRIPTIONS = 1100;

/** Gives the name to subscribe by. A wildcard subscription lies in the first partition, and the topic in the second. */
async function wideName(stage: Stage): Promise<string> {
  if (!stage.divided) return WIDE.name;
  await stage.ask(`PUT /v1/settings/topic/${WIDE.name}`, { partition: 1 });
  await stage.ask('PUT /v1/subscriptions/exact', { topic: WIDE.name, selector: 'never IS NOT NULL' });
  return 'wide.*';
}

async function subscribe(stage: Stage, count: number): Promise<void> {
  const name = await wideName(stage);
  await pipelined(count, (number) => stage.ask(`PUT /v1/subscriptions/wide-${number}`, { topic: name }), 32);
}

export const publishing: Case = async (stage, context) => {
  const count = scaled(context, 10_000);
  await subscribe(stage, count);
  const producer = (await (await stage.node.connect()).createSession()).createProducer(WIDE);
  const publish = (options?: SendOptions): Promise<number> =>
    stage.longest(() => producer.send(KIBIBYTE.numbered(0), options));
  const replace = async (): Promise<number> => {
    await stage.longest(() => stage.ask('PUT /v1/settings/subscription/>', { lastValueKey: 'share' }));
    await publish({ properties: { share: 'a' } });
    return publish({ properties: { share: 'a' } });
  };
  const subscriptions = `${formatted(count)} subscriptions`;
  return {
    [`The first publish to ${subscriptions}`]: await publish(),
    [`A commit of 5 publishes to ${subscriptions}`]: await stage.committing(5, () => WIDE),
    [`A publish with a group, a delay and a time to live to ${subscriptions}`]: await publish(unalike(0)),
    [`A publish that replaces by lastValueKey in ${subscriptions}`]: await replace(),
  };
};

export const publishingToConsumers: Case = async (stage, context) => {
  const [connection, count, source] = [await stage.node.connect(), scaled(context, 10_000), await wideName(stage)];
  const session = await connection.createSession({ acknowledge: 'individual' });
  await pipelined(count, (number) => session.createSharedDurableConsumer(topic(source), `wide-${number}`));
  const publish = (): Promise<unknown> => session.createProducer(WIDE).send(KIBIBYTE.numbered(0));
  return {
    [`A publish to ${formatted(count)} subscriptions, each with a consumer`]: await stage.longest(publish),
    [`Closing a connection with ${formatted(count)} consumers`]: await stage.longest(() => connection.close()),
  };
};

export const publishingUnalike: Case = async (stage, context) => {
  const count = scaled(context, MOST_SUBSCRIPTIONS);
  await subscribe(stage, count);
  const value = await stage.committing(5, () => WIDE, unalike);
  return { [`A commit of 5 unalike publishes to ${formatted(count)} subscriptions`]: value };
};
