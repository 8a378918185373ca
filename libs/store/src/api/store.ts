import { setTimeout as sleep } from 'node:timers/promises';
import { shuttingDown, hasCode, PenstockError, randomToken } from '#model';
import { Masters, type MasterSettings, type RedisCondition } from '../redis/master.js';
import type { ExchangeSettings } from '../exchange/exchange.js';
import { Courier } from '../partitions/courier.js';
import { HostScripts } from '../partitions/host-scripts.js';
import { withinPatience } from '../partitions/patience.js';
import { HOME, MOST_PARTITIONS } from '../contract/partitions.js';
import { openShelf } from '../segments/open-shelf.js';
import type { Shelf } from '../segments/shelf.js';
import type { ColdSettings } from '../contract/cold.js';
import type { ColdHost } from './cold/cold-host.js';
import { ColdHosts } from './cold/cold-hosts.js';
import { ColdStore } from './cold/cold-store.js';
import { ColdWriter } from './cold/cold-writer.js';
import { Offloader } from './cold/offloader.js';
import { RivalWatch } from './cold/rival-watch.js';
import { HostReader } from './host-reader.js';
import { joinHost, type HostParts, type Joining } from './joining.js';
import { migrate } from './migration.js';
import { replyOf, runCommand, unavailable, writeCommand } from '../exchange/run-command.js';
import type { Due, Sweep } from '../contract/reports.js';
import { DEFAULT_VHOST, hostKeys } from '../redis/keys.js';
import type { NodeStore } from './node-store.js';
import { connectRedis, createRedis, type RedisClient, type RedisSettings } from '../redis/redis.js';
import { HostScript } from '../script/script.js';
import { FunctionCaller } from '../script/evaluation.js';
import { ALL_LUA, STORE_PROGRAM } from '../script/lua-source.js';
import { checkSuitability } from '../redis/suitability.js';
import { reportOnMasters, type ServerReport } from '../redis/server-report.js';
import { Signals } from './signals.js';
import { Survey } from './survey.js';
import { checkVirtualHostName, VirtualHostList } from './virtual-host-list.js';
import type { Logger } from '../contract/listener.js';
import type { HostDefaults } from '../contract/settings.js';

const PARTITIONS_PER_MASTER = 4;
const SPREAD_POLL_MS = 50;

export interface StoreSettings extends RedisSettings, MasterSettings, ExchangeSettings, ColdSettings {
  /** How many a new virtual host has. */
  readonly partitions?: number | undefined;
}

/** One process's connections to Redis. */
export class Store {
  readonly cold: ColdStore;
  private readonly coldWriter: ColdWriter;
  private readonly rivals: RivalWatch;
  private readonly signals: Signals;
  private readonly caller = new FunctionCaller(STORE_PROGRAM);
  private readonly masters: Masters;
  private readonly list: VirtualHostList;
  private readonly hosts = new Map<string, HostParts>();

  private constructor(
    redis: RedisClient,
    subscriber: RedisClient,
    private readonly settings: StoreSettings,
    private readonly logger: Logger,
    shelf: Shelf | undefined,
  ) {
    this.masters = new Masters(redis, settings, logger);
    this.list = new VirtualHostList(this.masters, settings.redisPrefix);
    this.cold = new ColdStore(this.masters, settings.redisPrefix, settings.coldStoreUrl, shelf);
    this.coldWriter = new ColdWriter(this.cold, settings, logger);
    this.rivals = new RivalWatch(this.cold, settings.coldGraceMs, logger);
    this.signals = new Signals(redis, subscriber, logger);
  }

  /** Connects, and refuses a Redis that could lose confirmed messages. */
  static async open(settings: StoreSettings, logger: Logger): Promise<Store> {
    const shelf = settings.coldStoreUrl === undefined ? undefined : await openShelf(settings.coldStoreUrl);
    const [redis, subscriber] = [createRedis(settings, 'caller'), createRedis(settings, 'listener')];
    try {
      await connectRedis(redis, settings);
      await checkSuitability(redis, settings, ALL_LUA);
      await connectRedis(subscriber, settings);
    } catch (error) {
      redis.disconnect();
      subscriber.disconnect();
      throw error;
    }
    return new Store(redis, subscriber, settings, logger, shelf);
  }

  virtualHosts(): Promise<string[]> {
    return this.list.names();
  }

  /** Resolves with whether it is new. Without a `start`, the first node to join decides on its partitions. */
  async createVirtualHost(name: string, start?: Pick<Joining, 'defaults' | 'partitions'>): Promise<boolean> {
    checkVirtualHostName(name);
    if (start && !(await this.list.names()).includes(name)) {
      // Its data is made before its name is known, so that no other join comes first.
      const node = randomToken(9);
      await writeCommand(this.script(name), 'join', { ...start, node, name, guest: true, previous: undefined });
      await runCommand(this.script(name), 'leave', { node });
    }
    return this.list.add(name);
  }

  /** Resolves if any part of Redis answers. */
  ping(): Promise<void> {
    return this.masters.ping().catch(unavailable);
  }

  condition(): RedisCondition {
    return this.masters.condition();
  }

  reader(vhost: string): HostReader {
    const { scripts, cold } = this.host(vhost);
    return new HostReader(scripts, cold);
  }

  coldHost(vhost: string, partition = HOME): ColdHost {
    const { scripts, cold } = this.host(vhost);
    return cold.of(scripts.at(partition));
  }

  /** That of the partition in which a mailbox lies. */
  coldHostAround(vhost: string, address: string): Promise<ColdHost> {
    return this.host(vhost).cold.around(address);
  }

  /** Does a scheduler's work on the cold store for a partition, until the result is called. */
  offload(vhost: string, partition: number): () => void {
    const host = this.coldHost(vhost, partition);
    const offloader = new Offloader(host, this.coldWriter, this.rivals, this.settings.coldGraceMs);
    const stopListening = this.signals.listen(host.script.keys.offloadChannel, () => offloader.wake());
    return () => {
      stopListening();
      offloader.stop();
    };
  }

  survey(vhost: string): Survey {
    return new Survey(this.host(vhost).scripts);
  }

  servers(): Promise<ServerReport[]> {
    return reportOnMasters(this.masters);
  }

  /** Converts a virtual host that an earlier release stored, which shuts that release's processes out of it. */
  migrate(vhost: string): Promise<void> {
    return migrate(this.script(vhost), vhost, this.logger);
  }

  /** Starts an epoch of this node in a virtual host. It lasts until `leave`, or the listener's `ended`. */
  async join(vhost: string, joining: Joining): Promise<NodeStore> {
    const { partitions = this.defaultPartitions(vhost) } = joining;
    if (!joining.guest) await this.migrate(vhost);
    const process = { signals: this.signals, settings: this.settings, hasColdStore: this.cold.isSet };
    return joinHost(this.host(vhost), { ...joining, partitions }, process);
  }

  /** Every partition of every virtual host. A host that has never answered counts as having one. */
  async allPartitions(): Promise<{ vhost: string; partition: number }[]> {
    const lists = (await this.virtualHosts()).map(async (vhost) => {
      const count = await this.partitions(vhost).catch(() => 0);
      return Array.from({ length: Math.max(count, 1) }, (_, partition) => ({ vhost, partition }));
    });
    return (await Promise.all(lists)).flat();
  }

  /** How many partitions a virtual host has; none before a node has joined it. */
  async partitions(vhost: string): Promise<number> {
    try {
      return (await this.host(vhost).scripts.all()).length;
    } catch (error) {
      if (hasCode(error, 'NOT_FOUND')) return 0;
      throw error;
    }
  }

  /** Raises their number. Resolves with what it was, once every node spreads new destinations over them. */
  async raisePartitions(vhost: string, count: number): Promise<number> {
    const { scripts } = this.host(vhost);
    const raise = async () => (await writeCommand(scripts.home, 'raise', { count })).result;
    const first = await raise();
    // A node that is frozen holds this up until its lease lapses, which takes a scheduler.
    const deadline = performance.now() + this.settings.storeTimeoutMs;
    for (let { spreads } = first; !spreads && performance.now() < deadline; { spreads } = await raise()) {
      await sleep(SPREAD_POLL_MS);
    }
    return first.before;
  }

  /** Changes a virtual host's cluster-wide settings. Resolves with all as they were, unless nobody has joined it yet. */
  async configure(vhost: string, changes: Partial<HostDefaults>): Promise<HostDefaults | undefined> {
    try {
      const script = this.script(vhost);
      const how = Object.keys(changes).length > 0 ? 'confirmed' : 'unconfirmed';
      const { result: before } = await replyOf(script, script.runViewing('configure', { changes }, how));
      if (how === 'confirmed') await this.host(vhost).courier.carryFromHome();
      return before;
    } catch (error) {
      if (hasCode(error, 'NOT_FOUND')) return undefined;
      throw error;
    }
  }

  /** The cluster-wide settings, which a new virtual host takes from the default one. */
  defaults(): Promise<HostDefaults | undefined> {
    const home = this.script(DEFAULT_VHOST);
    return home
      .promptly(() => this.configure(DEFAULT_VHOST, {}))
      .catch((cause: unknown) => (cause instanceof PenstockError ? Promise.reject(cause) : unavailable(cause, home)));
  }

  async leave(vhost: string, node: NodeStore): Promise<void> {
    node.end(shuttingDown());
    const { scripts } = this.host(vhost);
    const [home, ...others] = scripts.known().map((script) => runCommand(script, 'leave', { node: node.nodeId }));
    await Promise.all([home, Promise.allSettled(others)]);
  }

  /** One bounded pass of the scheduler's work. Any number of schedulers may run it at once. */
  async sweep(vhost: string, partition = HOME): Promise<Sweep> {
    const { scripts, courier } = this.host(vhost);
    const script = scripts.at(partition);
    // A node acts on a sweep's work only through a later call, whose confirmation covers it.
    const sweeping = script.promptly(() => script.runViewing('sweep', {}, 'unconfirmed'));
    const { mail, ...sweep } = (await replyOf(script, sweeping)).result;
    if (mail) await withinPatience(courier.attend(partition, mail));
    return sweep;
  }

  /** Calls back when something in the partition falls due sooner than the last sweep knew. */
  onAlarm(vhost: string, partition: number, ring: (due: Due) => void): () => void {
    return this.signals.listen(this.host(vhost).scripts.at(partition).keys.alarmChannel, (text) => {
      const [at = 0, inMs = 0] = text.split(' ').map(Number);
      ring({ at, inMs });
    });
  }

  close(): void {
    this.signals.close();
    this.masters.close();
    this.cold.close();
  }

  private script(vhost: string): HostScript {
    return this.host(vhost).scripts.home;
  }

  private host(vhost: string): HostParts {
    const known = this.hosts.get(vhost);
    if (known) return known;
    const { redisPrefix, storeTimeoutMs } = this.settings;
    const scriptFor = (partition: number) =>
      new HostScript(this.masters, this.caller, hostKeys(redisPrefix, vhost, partition));
    const scripts = new HostScripts(scriptFor, storeTimeoutMs);
    const host = { scripts, courier: new Courier(scripts), cold: new ColdHosts(scripts, this.cold, this.logger) };
    this.hosts.set(vhost, host);
    return host;
  }

  /** A home that has lost its data gets as many as it had. */
  private defaultPartitions(vhost: string): number {
    const perCluster = Math.min(PARTITIONS_PER_MASTER * this.masters.slotCounts().size, MOST_PARTITIONS);
    return this.host(vhost).scripts.layout?.count ?? this.settings.partitions ?? Math.max(perCluster, 1);
  }
}
