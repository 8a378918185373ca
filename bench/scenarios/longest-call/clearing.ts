import { queue, topic } from '#client';
import { ignore } from '#model';
import { IN_FLIGHT } from '../../contenders/contender.js';
import { KIBIBYTE } from '../../measure/bodies.js';
import { pipelined } from '../../measure/workloads.js';
import { formatted } from '../../report/results.js';
import { scaled } from '../scenario.js';
import { until, type Case } from './stage.js';

export const trimming: Case = async (stage, context) => {
  const count = scaled(context, 500_000);
  const producer = (await (await stage.node.connect()).createSession()).createProducer(queue('trimmed'));
  await pipelined(count, (number) => producer.send(KIBIBYTE.numbered(number)), 4 * IN_FLIGHT);
  const value = await stage.longest(async () => {
    await stage.ask('PUT /v1/queues/trimmed', { settings: { maxDepth: 1, overflow: 'discard-oldest' } });
    await producer.send('newest');
    await until(async () => (await stage.ask<{ ready: number }>('GET /v1/queues/trimmed')).ready === 1);
  });
  return { [`Lowering maxDepth on ${formatted(count)} messages`]: value };
};

export const closing: Case = async (stage, context) => {
  const [connection, count] = [await stage.node.connect(), scaled(context, 10_000)];
  const session = await connection.createSession();
  await pipelined(count, () => session.createTemporaryQueue());
  const value = await stage.longest(async () => {
    await connection.close();
    await until(async () => (await stage.ask<{ items: unknown[] }>('GET /v1/mailboxes?limit=1')).items.length === 0);
  });
  return { [`Closing a connection with ${formatted(count)} temporary queues`]: value };
};

export const dying: Case = async (stage, context) => {
  const [doomed, count] = [await stage.cluster.addNode(), scaled(context, 10_000)];
  const [consuming, subscribing] = [
    await doomed.connect({ reconnect: false }),
    await doomed.connect({ reconnect: false }),
  ];
  const [session, plain] = [await consuming.createSession(), await subscribing.createSession()];
  for (const connection of [consuming, subscribing]) connection.on('error', ignore);
  await pipelined(count, (number) => session.createConsumer(queue(`own-${number}`)));
  await pipelined(count, (number) => plain.createConsumer(topic(`own-${number}`)));
  const value = await stage.longest(async () => {
    await doomed.process.kill();
    await until(async () => (await stage.cluster.redis.call('ZCARD', 'penstock:{default}:leases')) === 1);
  });
  return { [`The death of a node with ${formatted(count)} consumers and as many plain subscribers`]: value };
};
