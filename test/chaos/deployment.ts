import { Cluster, type Node, type RedisTopology, type TestSettings } from '../support/cluster.js';
import { ColdFolder } from '../support/cold.js';
import { FaultyLink } from '../support/faulty-link.js';
import { range } from '../support/fixture.js';
import type { Process } from '../support/processes.js';
import { RedisServer } from '../support/redis-server.js';
import { SentinelGroup } from '../support/sentinel.js';
import { RedisCluster } from '../topology/support/redis-cluster.js';
import { Disk } from './disk/disk.js';
import type { Setup } from './setups.js';
import { stretched } from '../support/stretch.js';

export const NODES = 3;
export const SCHEDULERS = 2;
export const NODE_LEASE_MS = stretched(1500);

/** Short, so that faults of a second or two outlast them. */
const TIMEOUTS: TestSettings = {
  nodeLeaseMs: NODE_LEASE_MS,
  heartbeatMs: stretched(500),
  storeTimeoutMs: stretched(1000),
  drainTimeoutMs: stretched(2000),
  retryDelayMs: 50,
  maxRetryDelayMs: 200,
  immediateRetries: 1,
  maxAttempts: 1000,
};

const SCHEMES = ['http', 'stomp', 'amqp'] as const;
export type Scheme = (typeof SCHEMES)[number];

/** A node at a lasting address, whose process can be replaced. */
export interface NodeSlot {
  node: Node;
  readonly fronts: Readonly<Record<Scheme, FaultyLink>>;
}

function startRedis({ shards, replicas, redis }: Setup): Promise<Deployment['redis']> {
  if (shards) return RedisCluster.start({ shards, replicated: true });
  return replicas > 0
    ? SentinelGroup.start({ replicas, redis, downAfterMs: stretched(2000) })
    : RedisServer.start(redis);
}

/** What the faults act on: Redis, three nodes and two schedulers, with a link in front of each port. */
export class Deployment {
  readonly slots: NodeSlot[] = [];
  readonly schedulers: Process[] = [];

  private constructor(
    readonly redis: RedisServer | SentinelGroup | RedisCluster,
    /** In front of a standalone Redis. A sentinel gives out its servers' own addresses. */
    readonly redisLink: FaultyLink | undefined,
    private readonly cluster: Cluster<RedisTopology>,
    readonly coldFolder: ColdFolder,
    /** That of a standalone Redis. */
    readonly disk: Disk | undefined,
  ) {}

  static async start(setup: Setup): Promise<Deployment> {
    const [redis, { settings, lossless }] = [await startRedis(setup), setup];
    const disk = redis instanceof RedisServer ? await Disk.under(redis) : undefined;
    const link = redis instanceof RedisServer ? await FaultyLink.to(redis.url) : undefined;
    const coldFolder = new ColdFolder();
    // With no grace, a segment that is deleted too early shows as lost messages.
    const cold = { coldStoreUrl: coldFolder.url, ...(lossless && { coldGraceMs: 0 }) };
    const options = {
      nodes: 0,
      schedulers: 0,
      settings: { ...TIMEOUTS, ...cold, ...settings, redisUrl: (link ?? redis).url },
    };
    const deployment = new Deployment(redis, link, await Cluster.on(redis, options), coldFolder, disk);
    await Promise.all([
      ...range(NODES).map(async () => {
        const node = await deployment.startNode();
        const fronts = SCHEMES.map(async (scheme) => [scheme, await FaultyLink.to(node.urls[scheme])]);
        const slot = { node, fronts: Object.fromEntries(await Promise.all(fronts)) };
        deployment.slots.push(slot);
      }),
      ...range(SCHEDULERS).map((index) => deployment.replaceScheduler(index)),
    ]);
    return deployment;
  }

  get fronts(): FaultyLink[] {
    return this.slots.flatMap(({ fronts }) => Object.values(fronts));
  }

  /** The last words of each node or scheduler that had started, and then exited with an error. */
  get crashes(): string[] {
    return this.processes
      .filter(({ child, stdout }) => child.exitCode && /"urls":|The scheduler is running/.test(stdout))
      .map(({ stdout, stderr }) => stdout.slice(-1000) + stderr.slice(-2000));
  }

  /** What all nodes and schedulers have printed. */
  get logs(): string {
    return this.processes.map(({ pid, stdout, stderr }) => `Process ${pid}\n${stdout}${stderr}`).join('\n');
  }

  /** How often a node logged that Redis had lost confirmed data. */
  get lossReports(): number {
    return (
      this.cluster.nodes
        .map(({ process }) => process.stdout + process.stderr)
        .join('')
        .split('"DATA_LOST"').length - 1
    );
  }

  async replaceNode(slot: NodeSlot): Promise<void> {
    slot.node = await this.startNode();
    for (const scheme of SCHEMES) slot.fronts[scheme].target = slot.node.urls[scheme];
  }

  async replaceScheduler(index: number): Promise<void> {
    this.schedulers[index] = await onceRedisIsBack(() => this.cluster.addScheduler());
  }

  async stop(): Promise<void> {
    await this.cluster.stop();
    await Promise.all([...this.fronts.map((front) => front.close()), this.redisLink?.close()]);
    this.coldFolder.remove();
    this.disk?.remove();
  }

  private get processes(): Process[] {
    return [...this.cluster.nodes.map(({ process }) => process), ...this.cluster.schedulers];
  }

  private startNode(): Promise<Node> {
    return onceRedisIsBack(() => this.cluster.addNode());
  }
}

/** A process that starts while Redis or the cold store is away exits, and its supervisor starts it again. */
async function onceRedisIsBack<Started>(start: () => Promise<Started>): Promise<Started> {
  for (let tries = 1; ; tries++) {
    try {
      return await start();
    } catch (error) {
      if (tries === 30 || !/Redis|cold store/.test(String(error))) throw error;
    }
  }
}
