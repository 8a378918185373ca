import { setTimeout as sleep } from 'node:timers/promises';
import { mapName, type Mapped } from '#engine';
import { ignore, PenstockError, type Destination } from '#model';
import type { Crossing } from './crossing.js';
import { Inflow } from './inflow.js';
import type { ProviderTemporary } from './provider.js';

/** Each takes up to two of the connection's links. */
const MOST_TEMPORARIES = 4000;
/** Artemis closes a consumer in the background, and keeps a queue that it is asked to delete before that is done. */
const CONSUMER_CLOSING_MS = 1000;

interface Temporary {
  readonly made: Promise<ProviderTemporary & { readonly replies?: Inflow }>;
  readonly expiry: NodeJS.Timeout;
  /** Set once it is made, if the bridge reads replies from it. */
  replies?: Inflow | undefined;
}

/**
 * The temporary destinations that the bridge makes at the provider: for the names under `tmp/`, and to catch the
 * replies for a destination of our own. Each goes once it has had no subscriber and no use for its lifetime.
 */
export class Temporaries {
  private readonly all = new Map<string, Temporary>();
  /** Sends come in runs to one name, which is read once. */
  private latest: { readonly name: string; readonly mapped: Mapped } | undefined;

  constructor(private readonly crossing: Crossing) {}

  /** The provider's destination for a name under the root. Asking restarts the lifetime of a temporary one. */
  remoteFor(name: string): Destination | Promise<Destination> {
    if (this.latest?.name !== name) this.latest = { name, mapped: mapName(this.crossing.owner.mount, name) };
    const { branch, remote } = this.latest.mapped;
    if (remote) return remote;
    const kind = branch === 'tmp/queue' ? 'queue' : 'topic';
    return this.use({ kind, name }, () => this.crossing.provider.createTemporary(`temporary-${kind}`));
  }

  /** Where the provider's clients must send, for a message to arrive at `local`. */
  returnPathTo(local: Destination): Destination | Promise<Destination> {
    const { owner, provider } = this.crossing;
    if (owner.covers(local)) return this.remoteFor(local.name);
    return this.use(local, async () => {
      const temporary = await provider.createTemporary('temporary-queue');
      const replies = new Inflow(this.crossing, { remote: temporary.destination, local, credit: () => Infinity });
      await replies.opened.catch((error: unknown) => {
        temporary.delete();
        throw error;
      });
      return { ...temporary, replies };
    });
  }

  /** The provider deletes them itself, as the connection ends. */
  close(): void {
    for (const { expiry } of this.all.values()) clearTimeout(expiry);
    this.all.clear();
  }

  private async use(local: Destination, make: () => Temporary['made']): Promise<Destination> {
    const key = `${local.kind}:${local.name}`;
    const temporary = this.all.get(key) ?? this.add(key, local, make);
    temporary.expiry.refresh();
    return (await temporary.made).destination;
  }

  private add(key: string, local: Destination, make: () => Temporary['made']): Temporary {
    if (this.all.size >= MOST_TEMPORARIES) {
      throw new PenstockError(
        'LIMIT_EXCEEDED',
        `The bridge has its limit of ${MOST_TEMPORARIES} temporary destinations`,
      );
    }
    const { config, owner } = this.crossing;
    const expiry = setTimeout(() => {
      // A reply that waits for room would be deleted with its queue.
      if (owner.demandFor(local.name).subscribed || temporary.replies?.isBusy) return void expiry.refresh();
      this.all.delete(key);
      this.delete(local, temporary).catch(ignore);
    }, config.temporaryLifetimeMs);
    const temporary: Temporary = { made: make(), expiry };
    this.all.set(key, temporary);
    temporary.made.then(
      ({ replies }) => (temporary.replies = replies),
      () => {
        clearTimeout(expiry);
        if (this.all.get(key) === temporary) this.all.delete(key);
      },
    );
    return temporary;
  }

  private async delete(local: Destination, { made }: Temporary): Promise<void> {
    const temporary = await made;
    const discarded = local.kind === 'queue' && !temporary.replies && this.crossing.owner.discard(local.name);
    await Promise.allSettled([temporary.replies?.close(), discarded]);
    await sleep(CONSUMER_CLOSING_MS);
    temporary.delete();
  }
}
