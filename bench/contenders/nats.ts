import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AckPolicy, jetstream, jetstreamManager, RetentionPolicy, StorageType } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { freePort, Process } from '../../test/support/processes.js';
import { clockOf } from '../measure/cpu.js';
import type { Launcher, Listener, Route } from './contender.js';
import { folderOf, TOOLS, versionOfPackage } from './installed.js';

/** A stream on disk with a durable pull consumer for each listener. It deletes what all have acknowledged. */
async function openStream(
  port: number,
  name: string,
  listeners: readonly Listener[],
  prefetch: number,
): Promise<Route> {
  // Otherwise the client captures a stack trace for each send.
  const options = { servers: `127.0.0.1:${port}`, noAsyncTraces: true };
  const [sending, receiving] = await Promise.all([connect(options), connect(options)]);
  const manager = await jetstreamManager(sending);
  const retention = listeners.length > 1 ? RetentionPolicy.Interest : RetentionPolicy.Workqueue;
  await manager.streams.add({ name, subjects: [name], storage: StorageType.File, retention });
  const subscribers = await Promise.all(
    listeners.map(async (listener, index) => {
      await manager.consumers.add(name, { durable_name: `s${index}`, ack_policy: AckPolicy.Explicit });
      const consumer = await jetstream(receiving).consumers.get(name, `s${index}`);
      const messages = await consumer.consume({
        max_messages: prefetch,
        callback: (message) => {
          listener(message.string());
          message.ack();
        },
      });
      return { consumer, messages };
    }),
  );
  const producer = jetstream(sending);
  return {
    send: (body) => producer.publish(name, body),
    async acknowledged() {
      for (const { consumer } of subscribers) while ((await consumer.info()).num_ack_pending > 0);
    },
    async close() {
      await Promise.all(subscribers.map(({ messages }) => messages.close()));
      await manager.streams.delete(name);
      await Promise.all([sending.close(), receiving.close()]);
    },
  };
}

const PROGRAM = 'nats-server';
/** `sync_interval` came with 2.10. */
const TOO_OLD = /v2\.\d\./;

function missing(): string | undefined {
  const folder = folderOf(PROGRAM);
  if (folder && !TOO_OLD.test(String(execFileSync(join(folder, PROGRAM), ['--version'])))) return undefined;
  return `Run \`GOBIN=${TOOLS}/${PROGRAM}/bin go install github.com/nats-io/nats-server/v2@v2.15.0\``;
}

function launcher(name: string, fsynced: boolean): Launcher {
  return {
    name,
    warmUpSeconds: 3,
    missing,
    async start() {
      const [folder, port] = [mkdtempSync(join(tmpdir(), 'penstock-nats-')), await freePort()];
      const jetstreamSettings = { store_dir: folder, ...(fsynced && { sync_interval: 'always' }) };
      const configuration = join(folder, 'nats.json');
      writeFileSync(configuration, JSON.stringify({ listen: `127.0.0.1:${port}`, jetstream: jetstreamSettings }));
      const server = new Process(join(folderOf(PROGRAM) ?? '', PROGRAM), ['--config', configuration]);
      await server.printed(/Server is ready/);
      const [, version = ''] = await server.printed(/Version:\s+(\S+)/);
      return {
        name,
        fsynced,
        versions: { NATS: version, 'nats.js': versionOfPackage('@nats-io/jetstream') },
        clocks: { broker: await clockOf(server) },
        openQueue: (stream, listener, prefetch) => openStream(port, stream, [listener], prefetch),
        openTopic: (stream, listeners, prefetch) => openStream(port, stream, listeners, prefetch),
        async stop() {
          await server.kill();
          rmSync(folder, { recursive: true, force: true });
        },
      };
    },
  };
}

export const nats = launcher('NATS JetStream', false);
export const syncedNats = launcher('NATS, sync always', true);
