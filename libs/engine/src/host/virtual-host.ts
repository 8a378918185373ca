import type { HostDefaults, HostReader, NodeStore, Store, StoreListener } from '#store';
import { Catalog } from '../catalog/catalog.js';
import { Names } from '../catalog/names.js';
import type { HostSettings } from '../contracts/types.js';

/** What the parts of the engine share of one virtual host, for one epoch. It knows no connection or consumer. */
export class VirtualHost {
  readonly catalog = new Catalog();
  readonly names = new Names(this.catalog);
  readonly reader: HostReader;
  /** Set by `join`. */
  store!: NodeStore;
  private ids = 0;

  constructor(
    private readonly cluster: Store,
    readonly name: string,
    readonly settings: HostSettings,
  ) {
    this.reader = cluster.reader(name);
  }

  /** Starts the epoch. `defaults` are for a host that has none yet, and `previous` is this node's last id in it. */
  async join(listener: StoreListener, defaults: HostDefaults, previous: string | undefined): Promise<void> {
    const { nodeName, guest } = this.settings;
    const begun = (store: NodeStore): void => void (this.store = store);
    await this.cluster.join(this.name, { nodeName, defaults, previous, guest, listener, begun });
  }

  leave(): Promise<void> {
    return this.cluster.leave(this.name, this.store);
  }

  /** Refuses a lower number than there is. */
  async raisePartitions(count: number): Promise<void> {
    await this.cluster.raisePartitions(this.name, count);
    // The first answer tells this node of the new partitions, and it then makes their data.
    await this.store.caughtUp();
    await this.store.caughtUp();
  }

  /** The cluster-wide settings in force. */
  get defaults(): HostDefaults {
    return this.store.defaults;
  }

  /** The store's time, in milliseconds since 1970. */
  now(): number {
    return this.store.now();
  }

  /** Returns an id that is unique in the cluster. */
  newId(): string {
    return `${this.store.nodeId}.${(++this.ids).toString(36)}`;
  }
}
