import { ignore } from '#model';
import { numbered } from '../store/numbered.js';
import { outcomeOf } from '../store/two-engines.js';
import { withPartitions } from './engines.js';

withPartitions('a lost connection whose close waits for a silent partition', (on, { connect, queueIn }) => {
  it('returns flagged what it was committing, where the commit fails meanwhile', async () => {
    const [input, full] = [await queueIn(0, 'in'), await queueIn(0, 'full', { maxDepth: 1 })];
    const away = await queueIn(2, 'away');
    await Promise.all([on.a.burst([1, 2], {}, input), on.a.burst([3], {}, full)]);
    const client = await connect(on.b);
    const taken = await client.consume({ destination: input }, 2);
    await taken.received();
    const silent = on.gates.hold('visit 2');
    client.consume({ destination: away }).catch(ignore);
    await silent;

    const transaction = client.connection.transaction({ recall: true });
    transaction.acknowledge(taken.consumer, taken.deliveries);
    transaction.send(numbered(full, 4));
    const [outcome] = await Promise.all([outcomeOf(transaction.commit()), client.connection.close('lost')]);
    expect(outcome).toBe('TRANSACTION_ROLLED_BACK');

    const heir = await (await connect(on.a)).consume({ destination: input });
    await heir.received();
    expect(heir.deliveries).toMatchObject([{ deliveryCount: 2 }, { deliveryCount: 2 }]);
  });
});
