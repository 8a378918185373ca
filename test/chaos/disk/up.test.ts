import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect, queue } from '#client';
import { bodyOf, MIB } from '../../cold/support/backlog.js';
import { eventually, next, range } from '../../support/fixture.js';
import { penstock } from '../../support/processes.js';
import { Disk } from './disk.js';

let dataDir, disk, confirmed, sent;
beforeEach(() => {
  dataDir = mkdtempSync(join(tmpdir(), 'penstock-up-'));
  [disk, confirmed, sent] = [new Disk(dataDir), [], 0];
});
afterEach(() => {
  disk.remove();
  rmSync(dataDir, { recursive: true, force: true });
});

async function up() {
  const settings = { PENSTOCK_MAX_MAILBOX_MEMORY_BYTES: String(16 * MIB), PENSTOCK_STORE_TIMEOUT_MS: '2000' };
  const process = penstock(['up', '--data-dir', dataDir], { ...disk.environment, ...settings });
  const [, url] = await process.printed(/Listening +(\S+)[^]*Ctrl-C/);
  return { process, url };
}

/** Sends for as long as `act` takes, and notes what is confirmed. */
async function whileSending(url: string, act: () => Promise<unknown>): Promise<void> {
  const connection = await connect(url, { requestTimeoutMs: 2000 });
  const producer = (await connection.createSession()).createProducer(queue('work'));
  let isOver = false;
  const lane = async (): Promise<void> => {
    for (let number = sent++; !isOver; number = sent++) {
      await producer.send(bodyOf(number));
      confirmed.push(number);
    }
  };
  const lanes = Promise.allSettled(range(32).map(lane));
  await act().finally(() => (isOver = true));
  await Promise.all([connection.close(), lanes]);
}

async function expectAllConfirmed(url: string): Promise<void> {
  const connection = await connect(url);
  const session = await connection.createSession({ acknowledge: 'dups-ok' });
  await session.createProducer(queue('work')).send('last');
  const [consumer, received] = [await session.createConsumer<string>(queue('work')), []];
  for (let { body } = await next(consumer); body !== 'last'; { body } = await next(consumer)) {
    received.push(body === bodyOf(Number.parseInt(body, 10)) ? Number.parseInt(body, 10) : NaN);
  }
  await connection.close();
  const all = new Set(received);
  expect(received).toEqual([...all].filter(Number.isInteger).toSorted((a, b) => a - b));
  expect(confirmed.filter((number) => !all.has(number))).toEqual([]);
}

const segments = () => readdirSync(dataDir, { recursive: true }).filter((name) => name.endsWith('.segment')).length;

it('keeps every confirmed message through power cuts while a backlog goes cold', async () => {
  for (const keepsNames of [false, true, false]) {
    const [{ process, url }, before] = [await up(), segments()];
    await whileSending(url, async () => {
      await eventually(() => expect(segments()).toBeGreaterThan(before + 1));
      await process.killWithDescendants();
    });
    disk.cutPower({ keepsNames, torn: 0.5 });
  }
  const { process, url } = await up();
  await expectAllConfirmed(url);
  await process.kill('SIGINT');
});

it('says that the disk is full, and starts its Redis again once there is room', async () => {
  const { process, url } = await up();
  await whileSending(url, async () => {
    await eventually(() => expect(confirmed.length).toBeGreaterThan(100));
    await disk.whileFull(async () => {
      await process.printed(/Redis has stopped, since the disk of .* is full/);
      await eventually(async () => expect((await fetch(`${url}/readyz`)).status).toBe(503));
    });
  });
  await process.printed(/Redis is running again/);
  await eventually(async () => expect((await fetch(`${url}/readyz`)).status).toBe(200));
  await expectAllConfirmed(url);
  expect(await process.kill('SIGINT')).toBe(0);
});

it('starts a Redis again that it took over, and stops while the disk is full', async () => {
  await (await up()).process.kill();
  const { process: second } = await up();
  process.kill(Number(readFileSync(join(dataDir, 'redis', 'redis.pid'), 'utf8')), 'SIGKILL');
  await second.printed(/Starting Redis again, since Redis stopped[^]*Redis is running again/);
  await disk.whileFull(async () => {
    await second.printed(/is full/);
    expect(await second.kill('SIGINT')).toBe(0);
  });
});
