import { ConnectionFactory, queue, topic } from '#client';
import { bodies, takeReady } from '../../support/fixture.js';
import { DEFINITIONS, loginOf, USERS } from '../contents.js';
import { helpersFor, refused } from './helpers.js';

export function describeDefinitions(on) {
  const { admin, readyIn, send, session } = helpersFor(on);

  describe('definitions', () => {
    it('are all there', async () => {
      const exported = await admin('GET /v1/definitions');
      for (const [section, items] of Object.entries(DEFINITIONS)) {
        expect(exported[section]).toEqual(expect.arrayContaining(items.map((item) => expect.objectContaining(item))));
      }
      expect((await admin('GET /v1/users')).users).toMatchObject([{ name: 'admin', rights: ['administer'] }, ...USERS]);
    });

    it('let users in by their passwords, to do what their policies grant', async () => {
      const wrong = { credentials: { username: 'ann', password: 'wrong' } };
      await expect(on.node.connect(wrong)).rejects.toMatchObject(refused('UNAUTHENTICATED'));
      const ann = await session('auto', loginOf('ann'));
      await ann.createProducer(queue('orders')).send('allowed');
      await expect(ann.createConsumer(queue('orders'))).rejects.toMatchObject(refused('FORBIDDEN'));
    });

    it("apply a queue's own settings, and rules", async () => {
      await expect(send(queue('limited'), 'too many')).rejects.toMatchObject(refused('MAILBOX_FULL'));
      await expect(send(topic('closed.door'), 'no')).rejects.toMatchObject(refused('NOT_FOUND'));
      await send(queue('latest.price'), 'newer');
      expect(bodies(await readyIn('latest.price'))).toEqual(['newer']);
      expect((await admin('GET /v1/subscriptions/audit')).settings).toMatchObject({ deadLetterQueue: 'unaudited' });
    });

    it('are found in the directory', async () => {
      const connection = await on.node.connect(loginOf('admin'));
      expect(await connection.lookup('jms/orders')).toEqual(queue('orders'));
      expect(await connection.lookup('jms/factory')).toBeInstanceOf(ConnectionFactory);
    });

    it('include a second virtual host, with its own policies and messages', async () => {
      const consumer = await (await session('auto', loginOf('bob'))).createConsumer(queue('orders'));
      expect(bodies(await takeReady(consumer))).toEqual(['elsewhere']);
    });
  });
}
