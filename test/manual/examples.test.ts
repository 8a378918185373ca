import { Cluster } from '../support/cluster.js';
import { eventually, range } from '../support/fixture.js';
import { Process } from '../support/processes.js';

let cluster;
beforeAll(async () => void (cluster = await Cluster.start({ nodes: 1, schedulers: 0 })));
afterAll(() => cluster.stop());

const start = (script) =>
  new Process(process.execPath, [script], { env: { ...process.env, PENSTOCK_URL: cluster.node(0).url } });

async function linesOf(script) {
  const example = start(script);
  expect({ code: await example.exited, stderr: example.stderr }).toEqual({ code: 0, stderr: '' });
  return example.stdout.trimEnd().split('\n');
}

const OUTPUT = {
  persistence: [
    'Before the restart: a postcard, non-persistent',
    'Before the restart: a contract, persistent',
    'After the restart: a contract, persistent',
  ],
  durable: [
    'Durable got: published while away',
    'Durable got: published after the return',
    'Non-durable got: published after the return',
  ],
  'shared-subscriptions': [
    'Global non-durable: the members got a and b; with none, it kept nothing',
    'Global durable: the members got a and b; with none, it kept c',
    'Private non-durable: the members got a and b; with none, it kept nothing',
    'Private durable: the members got a and b; with none, it kept c',
  ],
  'pre-acknowledge': [
    'Sent: ACME 101.5',
    'Messages in the queue: 1',
    'Messages in the queue after the start: 0',
    'Received: ACME 101.5',
  ],
  selectors: ["region = 'eu' AND kg < 30: books", 'JMSPriority > 7: medicine', 'kg BETWEEN 30 AND 500: piano'],
  transaction: [
    'Took order 1 on delivery 1',
    'After the rollback, accounts has nothing',
    'Took order 1 on delivery 2',
    "After the commit, accounts has { invoiceFor: 'order 1' }",
  ],
  'request-reply': ['2 + 3 = 5'],
};

it.each(Object.entries(OUTPUT))('%s.js prints what it promises', async (name, lines) => {
  expect(await linesOf(`examples/${name}.js`)).toEqual(lines);
});

it('the replicas of the order service share its work', async () => {
  const replicas = range(2).map(() => start('dist/examples/orders/main.js'));
  for (const replica of replicas) await replica.printed(/successfully started/);
  expect(await linesOf('dist/examples/orders/place-orders.js')).toEqual(
    [1, 2, 3, 4, 5, 6].map((id) => `Order ${id} ${id === 3 ? 'has no total' : 'is accepted'}`),
  );

  const workOf = ({ stdout }) => stdout.match(/^(?:Shipped|Reviewed) .*/gm) ?? [];
  const work = ['Reviewed order 2', ...[1, 2, 4, 5, 6].map((id) => `Shipped order ${id}`)];
  await eventually(() => expect(replicas.flatMap(workOf).toSorted()).toEqual(work));
  for (const replica of replicas) expect(workOf(replica)).not.toEqual([]);
});
