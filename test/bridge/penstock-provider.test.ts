import { queue, topic } from '#client';
import { amqpClient, text } from '../amqp/client.js';
import { CONNECTED } from '../support/bridge.js';
import { Cluster } from '../support/cluster.js';
import { eventually, LONG_LEASE, next, range, sendAll, sessionOn, SHORT_LEASE } from '../support/fixture.js';
import { freePort } from '../support/processes.js';
import { ProviderClient } from '../support/provider-client.js';
import { StompClient } from '../support/stomp-client.js';
import { describeDurable } from './durable.js';
import { describeFailures } from './failures.js';
import { Bridged, texts, untilCount } from './fixture.js';
import { describeMessaging } from './messaging.js';
import { describeRequests } from './requests.js';

const bridged = new Bridged(async () => {
  const amqpPort = await freePort();
  // No scheduler runs until the first node is dead, so nothing can end its lease early.
  const cluster = await Cluster.start({ nodes: 1, schedulers: 0, settings: { amqpPort, ...SHORT_LEASE } });
  return {
    url: `amqp://127.0.0.1:${amqpPort}`,
    has: (temporary, client) =>
      client.send(temporary, 'probe').then(
        () => true,
        () => false,
      ),
    keepsFor: async (name) =>
      JSON.stringify((await cluster.nodes.at(-1).rest('GET /v1/subscriptions')).body).includes(name),
    kill: () => cluster.node(0).process.kill(),
    restart: () => Promise.all([cluster.addNode(LONG_LEASE), cluster.addScheduler()]),
    stop: () => cluster.stop(),
  };
});

describeMessaging(bridged);
describeRequests(bridged);

describe('a reply', () => {
  it.each(['queue', 'topic'])('that cannot be stored from tmp/%s/X is dead-lettered at the provider', async (kind) => {
    const [theirs, session] = [await bridged.theirClient(), await sessionOn(bridged.a)];
    const [requests, dead] = [await theirs.collect(queue('asked')), await theirs.collect(queue('DLQ.temporary'))];
    const replyTo = topic(`jms/tmp/${kind}/unfit`);
    await session.createConsumer(replyTo);
    await session.createProducer(queue('jms/queue/asked')).send('ping', { replyTo });
    await untilCount(requests, 1);
    // The bridge adds properties for a reply address, which takes this message over the limit.
    const properties = new Map(range(1000).map((value) => [`p${value}`, { type: 'int', value }]));
    await theirs.send(requests[0].replyTo, 'pong', { properties, replyTo: queue('back') });
    await eventually(() => expect(texts(dead)).toEqual(['pong']));
  });

  it("that waits for room outlasts its temporary queue's lifetime", async () => {
    await bridged.a.rest('PUT /v1/queues/crowded', { settings: { maxDepth: 1 } });
    await sendAll(bridged.a, queue('crowded'), ['first']);
    const theirs = await bridged.theirClient();
    const requests = await theirs.collect(queue('asked'));
    const ask = async (name) => {
      await sendAll(bridged.a, queue('jms/queue/asked'), ['ping'], { replyTo: queue(name) });
      await untilCount(requests, 1);
      return requests.pop().replyTo;
    };
    // On a busy machine the temporary queue's short life may end before the answer comes.
    await eventually(async () => {
      await theirs.send(await ask('crowded'), 'pong');
      expect(bridged.bridge.stderr).toMatch(/crowded.*must wait/);
    });
    const later = await ask('unanswered');
    const isGone = () => theirs.collect(later).catch(({ condition }) => condition === 'amqp:not-found');
    await eventually(async () => expect(await isGone()).toBe(true));
    const consumer = await (await sessionOn(bridged.a)).createConsumer(queue('crowded'));
    expect([(await next(consumer)).body, (await next(consumer)).body]).toEqual(['first', 'pong']);
  });
});

describeDurable(bridged);
describeFailures(bridged);

it('serves STOMP and AMQP clients too', async () => {
  const [stomp, amqp] = [
    await StompClient.connect(bridged.a.urls['stomp']),
    await ProviderClient.connect(bridged.b.urls['amqp']),
  ];
  const seen = await amqp.collect(queue('jms/queue/to-amqp'));
  await stomp.subscribe('/queue/jms/queue/to-stomp');
  await stomp.send('/queue/jms/queue/to-amqp', 'from STOMP');
  await amqp.send(queue('jms/queue/to-stomp'), 'from AMQP');
  expect((await stomp.next()).body).toBe('from AMQP');
  await eventually(() => expect(seen).toMatchObject([{ text: 'from STOMP' }]));
  await Promise.all([stomp.disconnect(), amqp.close()]);
});

it("does not let the provider take one virtual host's message for a repeat of another's", async () => {
  const seen = await (await bridged.theirClient()).collect(queue('numbered'));
  const sendFrom = async (vhost) => {
    await bridged.a.rest(`PUT /v1/vhosts/${vhost}`);
    const bridge = bridged.runBridge({ binding: `<virtual-host>${vhost}</virtual-host>` });
    await bridge.printed(CONNECTED);
    const client = await amqpClient(bridged.a, { hostname: `vhost:${vhost}` });
    const { send } = await client.sender({ address: 'jms/queue/numbered' });
    await send(text(vhost, { properties: { kind: 'properties', messageId: '1' } }));
    return bridge;
  };
  const bridges = await Promise.all(['east', 'west'].map(sendFrom));
  await eventually(() => expect(texts(seen).sort()).toEqual(['east', 'west']));
  await Promise.all(bridges.map((bridge) => bridge.kill('SIGTERM')));
});

it('unmounts once no bridge runs, after which the names are ordinary', async () => {
  await (await (await sessionOn(bridged.a)).createSharedDurableConsumer(topic('jms/topic/kept'), 'kept')).close();
  await bridged.bridge.kill('SIGTERM');
  await bridged.runBridge({}, ['--unmount']).printed(/The provider keeps messages for "jms\/topic\/kept"/);
  expect(await bridged.runBridge({}, ['--unmount', '--abandon']).exited).toBe(0);
  expect(await bridged.report()).toBeUndefined();
  const consumer = await (await sessionOn(bridged.a)).createConsumer(topic('jms/>'));
  await sendAll(bridged.a, topic('jms/topic/plain'), ['local']);
  expect((await next(consumer)).body).toBe('local');
});
