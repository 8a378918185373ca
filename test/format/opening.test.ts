import { readFileSync } from 'node:fs';
import { SHARED } from '../../libs/store/src/contract/constants.js';
import { WITH_MQTT } from '../mqtt/raw-client.js';
import { Cluster } from '../support/cluster.js';
import { ColdFolder } from '../support/cold.js';
import { range } from '../support/fixture.js';
import { RedisServer } from '../support/redis-server.js';
import { putFiles } from './cold.js';
import { describeDefinitions } from './opened/definitions.js';
import { describeMessages } from './opened/messages.js';
import { describeUnfinishedWork } from './opened/unfinished-work.js';
import { loadSnapshot } from './snapshot.js';

// Every later version must pass this, on the same fixtures. record.ts says how each thing came to be there.

describe.each(range(SHARED.FORMAT).map((index) => index + 1))('what was stored in format %d', (format) => {
  const kept = JSON.parse(readFileSync(`test/format/format-${format}.json`, 'utf8'));
  const on = {};
  let coldFolder;

  beforeAll(async () => {
    coldFolder = new ColdFolder();
    putFiles(coldFolder, kept.coldFiles);
    const redis = await RedisServer.start();
    await loadSnapshot(redis.url, readFileSync(`test/format/format-${format}.redis`, 'utf8'));
    on.cluster = await Cluster.on(redis, { nodes: 0, schedulers: 0, settings: { coldStoreUrl: coldFolder.url } });
    // The first node's lease sets the grace period of the dead ones. With no scheduler, its own cannot end.
    on.node = await on.cluster.addNode({ nodeLeaseMs: 500, ...WITH_MQTT });
  });
  afterEach(() => on.node.closeConnections());
  afterAll(() => on.cluster.stop().finally(() => coldFolder.remove()));

  describeDefinitions(on);
  describeMessages(on, format, kept);
  describeUnfinishedWork(on, format, kept);
});
