import { Replication } from './replication.js';

const sampleAt = (askedAt) => ({ askedAt, info: { run_id: 'id' } });

it('waits for a replica that has come and been cut off since its last confirmed call', async () => {
  const replicas = [];
  const replication = new Replication({}, 'all', async () => ({ standing: 'master', replicas }), console);
  await replication.prepare(sampleAt(0));
  expect([replication.prepare(sampleAt(500)), replication.active]).toEqual([undefined, false]);

  replicas.push({ address: 'a:1', down: false });
  await replication.prepare(sampleAt(60_000));
  expect([replication.prepare(sampleAt(60_500)), replication.active]).toEqual([undefined, true]);
});
