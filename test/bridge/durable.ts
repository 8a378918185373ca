import { topic } from '#client';
import { CONNECTED } from '../support/bridge.js';
import { bodies, eventually, sendAll, sessionOn, take, takeReady } from '../support/fixture.js';
import type { Bridged } from './fixture.js';

/** What a durable subscription under the root is promised, whichever the provider. */
export function describeDurable(bridged: Bridged): void {
  const subscribe = async (name) =>
    (await sessionOn(bridged.a)).createSharedDurableConsumer(topic(`jms/topic/${name}`), name);
  const providerKeeps = (name, kept) =>
    eventually(async () => expect(await bridged.provider.keepsFor(name)).toBe(kept));

  it('gives a durable subscription what was published while the bridge was down, and ends it at the provider', async () => {
    const [durable, theirs] = [await subscribe('ledger'), await bridged.theirClient()];
    await (await subscribe('unwanted')).close();
    const plain = await (await sessionOn(bridged.b)).createConsumer(topic('jms/topic/ledger'));
    await theirs.send(topic('ledger'), 'before');
    for (const consumer of [durable, plain]) expect(bodies(await take(consumer, 1))).toEqual(['before']);

    await bridged.bridge.kill('SIGTERM');
    await theirs.send(topic('ledger'), 'theirs, meanwhile');
    await bridged.a.rest('DELETE /v1/subscriptions/unwanted');
    await providerKeeps('unwanted', true);
    await sendAll(bridged.a, topic('jms/topic/ledger'), ['ours, meanwhile']);
    const late = await subscribe('late');
    await theirs.send(topic('late'), 'before the provider has it');
    await sendAll(bridged.a, topic('jms/topic/late'), ['ours, meanwhile']);
    bridged.bridge = bridged.runBridge();
    await bridged.bridge.printed(CONNECTED);

    expect(bodies(await take(durable, 2))).toEqual(['theirs, meanwhile', 'ours, meanwhile']);
    await theirs.send(topic('ledger'), 'after');
    expect(bodies(await take(durable, 1))).toEqual(['after']);
    expect(bodies(await take(plain, 2))).toEqual(['ours, meanwhile', 'after']);
    expect([await takeReady(durable), await takeReady(plain)]).toEqual([[], []]);

    expect(bodies(await take(late, 1))).toEqual(['ours, meanwhile']);
    await late.close();
    await bridged.a.rest('DELETE /v1/subscriptions/late');
    await providerKeeps('late', false);

    await providerKeeps('unwanted', false);
    await durable.close();
    await bridged.a.rest('DELETE /v1/subscriptions/ledger');
    await providerKeeps('ledger', false);
  });
}
