import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { queue } from '#client';
import { runOn } from '../../apps/cli/src/client/exec.js';
import { Cluster } from '../support/cluster.js';
import { bodies, eventually, next, queueInfo, sendAll, sessionOn, take } from '../support/fixture.js';
import { freePort, PENSTOCK, penstock, Process } from '../support/processes.js';

let cluster, node;
const folder = mkdtempSync(join(tmpdir(), 'penstock-cli-'));

beforeAll(async () => {
  cluster = await Cluster.start({
    nodes: 1,
    settings: { coldStoreUrl: pathToFileURL(join(folder, 'cold')).href, coldStoreMinFreeBytes: 0 },
  });
  node = cluster.node(0);
});

afterAll(async () => {
  await cluster?.stop();
  rmSync(folder, { recursive: true });
});

async function finished(process, input?) {
  process.child.stdin.end(input);
  return { code: await process.exited, stdout: process.stdout, stderr: process.stderr };
}

const run = (args, input?) => finished(penstock(args, { PENSTOCK_URL: node.url }), input);

it.each([
  ['cli', [/It is paused/, /the command exited with 1/, /^goal$/m, /round trip +ok/, /jms\/jobs +queue +jobs/]],
  ['latest-value', [/^101.5\n23.4\n/m, /^prices.ACME .* 101.5\n101.5$/m, /^23.4\n102.0$/m]],
  ['partitions', [/^ +3 +- +1 +0 .* ok$/m]],
  ['history', [/^paid\nsent$/m, /orders\.eu +2 /, /"discarded": ?2/]],
  ['operations', [/"no-consumer"/, /"done":1/, /penstock_mailbox_messages\{.*name="parked".*\} 1/]],
])(
  'runs the commands of docs/%s.md',
  async (page, expected) => {
    const blocks = [...readFileSync(`docs/${page}.md`, 'utf8').matchAll(/^```sh\n(.*?)^```/gms)].map(
      ([, block]) => block,
    );
    const script = ['penstock() { "$NODE" "$MAIN" "$@"; }', ...blocks].join('\n');
    const env = { PATH: process.env.PATH, NODE: process.execPath, MAIN: PENSTOCK, PENSTOCK_URL: node.url };
    const outcome = await finished(new Process('sh', ['-ec', script], { env, cwd: folder }));
    expect(outcome).toMatchObject({ code: 0 });
    for (const pattern of expected) expect(outcome.stdout).toMatch(pattern);
  },
  180_000,
);

it('has every metric that the dashboard and the alerts use', async () => {
  await sendAll(node, queue('measured'), ['one']);
  await node.rest('PUT /v1/vhosts/divided', { partitions: 2 });
  const files = ['grafana-dashboard.json', 'prometheus-alerts.yml'].map((file) =>
    readFileSync(`deploy/${file}`, 'utf8'),
  );
  // This cluster has no bridge.
  const used = files.join().match(/penstock_(?!bridge_)\w+/g);
  await eventually(async () => {
    const scraped = (await (await fetch(`${node.url}/metrics`)).text()).match(/^penstock_\w+/gm);
    expect(used.filter((name) => !scraped.includes(name))).toEqual([]);
  });
});

it('sends JSON Lines as they were written, or none of them', async () => {
  const send = (input) => run(['send', 'typed', '--json-lines'], input);
  expect(await send('{"a":1}\n\n{oops\n')).toMatchObject({ code: 1, stderr: expect.stringContaining('Line 3') });
  expect((await send(Buffer.from('{"a":1}\n', 'utf16le'))).stderr).toContain('not UTF-8');
  await send('\uFEFF{"id":9007199254740993}\r\n \r\n"text"');
  const [first, second] = await take(await (await sessionOn(node)).createConsumer(queue('typed')), 2);
  expect([Buffer.from(first.bytes).toString(), second.body]).toEqual(['{"id":9007199254740993}', 'text']);
});

it('writes the reply to a request', async () => {
  const session = await sessionOn(node);
  (await session.createConsumer(queue('echo'))).onMessage(({ replyTo, correlationId, body }) =>
    session.createProducer(replyTo).send(`re: ${body}`, { correlationId }),
  );
  expect(await run(['request', 'echo', 'hi'])).toMatchObject({ code: 0, stdout: 're: hi\n' });
});

it('escapes control characters, and makes no bulk change unasked', async () => {
  await sendAll(node, queue('kept'), ['\u001b[2J']);
  expect((await run(['browse', 'kept'])).stdout).toContain('\\u001b[2J');
  expect(bodies(JSON.parse((await run(['browse', 'kept', '--json'])).stdout))).toEqual(['\u001b[2J']);
  expect(await run(['queue', 'purge', 'kept'])).toMatchObject({ code: 1, stderr: expect.stringContaining('--yes') });
  expect(await queueInfo(node, 'kept')).toMatchObject({ ready: 1 });
});

it('does not purge a live queue as if it held dead letters', async () => {
  await sendAll(node, queue('live'), ['one']);
  expect((await run(['dlq', 'purge', 'live', '--yes'])).stderr).toContain('Did you mean "DLQ.live"?');
  expect(await queueInfo(node, 'live')).toMatchObject({ ready: 1 });
});

it('restarts the acknowledgement timeout while a command runs', async () => {
  await sendAll(node, queue('slow'), ['one']);
  const message = await next(await (await sessionOn(node, 'individual')).createConsumer(queue('slow')));
  const [extend, done] = [jest.spyOn(message, 'extend'), join(folder, 'done')];
  const failure = runOn(message, `until [ -e '${done}' ]; do sleep 0.1; done`);
  await eventually(() => expect(extend).toHaveBeenCalled()).finally(() => writeFileSync(done, ''));
  expect(await failure).toBeUndefined();
});

it('lists each scheduler replica', async () => {
  const replicas = async () => (await node.rest('GET /v1/overview')).body.scheduler.replicas.map(({ name }) => name);
  await eventually(async () => expect(await replicas()).toEqual([`${hostname()}:${cluster.schedulers[0].pid}`]));
});

it('tells failures apart by exit code', async () => {
  expect((await run(['queue', 'list', '--url', `http://127.0.0.1:${await freePort()}`])).code).toBe(3);
  expect((await run(['queue', 'info', 'missing'])).code).toBe(4);
  expect((await run(['request', 'unheard', 'hi', '--timeout-ms', '100'])).code).toBe(6);
});
