import {
  checkNewName,
  DEAD_LETTER_PREFIX,
  isFitName,
  type Destination,
  type Source,
  type SubscriptionName,
} from '#model';
import { nameAt, type DestinationSettings, type HostReader } from '#store';
import type { Catalog } from './catalog.js';

const PAGE = 200;

/** Holds new names to the rule for them, while what is stored under a name that breaks it stays in reach. */
export class Names {
  /** No new queue can have such a name, so reading them once is enough. */
  private readonly unfitQueues = new Set<string>();

  constructor(private readonly catalog: Catalog) {}

  async load(reader: HostReader): Promise<void> {
    for (let after: string | undefined, full = true; full;) {
      const page = await reader.list('queue:', PAGE, after, true);
      for (const { address, settings } of page) {
        for (const name of [nameAt(address).name, settings.deadLetterQueue, settings.expiryQueue]) {
          if (name && !isFitName(name)) this.unfitQueues.add(name);
        }
      }
      [after, full] = [page.at(-1)?.address, page.length === PAGE];
    }
  }

  forgetQueue(name: string): void {
    this.unfitQueues.delete(name);
  }

  checkDestination(destination: Destination): void {
    const { kind, name } = destination;
    // A provider chooses the names under its mount.
    if (isFitName(name) || this.catalog.mounts.over(destination)) return;
    // The store names a dead-letter queue after what is stored.
    const stored =
      kind === 'queue'
        ? this.unfitQueues.has(name) || name.startsWith(DEAD_LETTER_PREFIX)
        : this.catalog.hasRouteFrom(name);
    if (!stored) checkNewName(`${kind} name`, name, 'INVALID_DESTINATION');
  }

  checkSource({ destination, subscription }: Source, clientId: SubscriptionName['clientId']): void {
    this.checkDestination(destination);
    if (!subscription) return;
    const { name, durable } = subscription;
    const kind = durable ? 'subscription' : 'non-durable-subscription';
    if (!this.catalog.definitionOf({ kind, name, clientId })) checkNewName('subscription name', name);
  }

  checkSettings({ deadLetterQueue, expiryQueue }: Partial<DestinationSettings> = {}): void {
    for (const name of [deadLetterQueue, expiryQueue]) if (name) this.checkDestination({ kind: 'queue', name });
  }
}
