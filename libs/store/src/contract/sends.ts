import type { DestinationSettings } from './settings.js';

/** Makes a repeated send or commit take effect once. */
export interface ProducerIdentity {
  readonly producer: string;
  readonly sequence: number;
  /** The lowest sequence number that the producer may still repeat. */
  readonly floor: number;
  /** How long its outcomes are remembered, where that is not the duplicate window. */
  readonly keepMs?: number | undefined;
  readonly connection: string;
  readonly generation: number;
}

export interface SendOptions {
  deliverAt?: number;
  /** Set for a non-persistent message. */
  transient?: boolean;
  group?: string;
  /** It is the last of its group, which is then free to go to another consumer. */
  closes?: boolean;
  /** Set for a publish: a subscription that has gone is skipped, not an error. */
  published?: boolean;
  topic?: string;
  /** Set by the store for a burst whose messages have different topics: that of each, in the order of sending. */
  topics?: readonly (string | undefined)[];
  /** Set by the store where the send or commit has too many copies to file in one call. */
  wide?: boolean;
  /** The address of a temporary topic that does not exist. */
  missing?: string;
  mandatory?: boolean;
  /** Set, with `publisher`, where the topic may keep a history: the version of the catalog that routed it. */
  history?: number;
  /** It names its key as Artemis's clients do, so its queue must have a `lastValueKey`. */
  replaces?: boolean;
  /** What it does to the retained value of `topic`. */
  retain?: 'keep' | 'clear';
  /** With `retain`: each `noLocal` that skips the value, on a line of its own. */
  publisher?: string;
  /** Route keys by node. */
  plain?: Record<string, string[]>;
  origin?: string;
  /** Across partitions; see `lua/flows/burst.lua`. */
  elsewhere?: number;
  copy?: boolean;
  homeVersion?: number;
  /** Stand in for the mailboxes' own limits. */
  limits?: Partial<Pick<DestinationSettings, 'maxDepth' | 'overflow'>>;
}

export interface StoreSend {
  /** The id of its connection, whose sends stay in order across partitions. */
  readonly sender?: string | undefined;
  readonly envelope: Uint8Array;
  readonly priority: number;
  /** On the store's clock; 0 for never. */
  readonly expiresAt: number;
  /** The sender's duplicate key, the message id to remember under it, and for how long beyond the window. */
  readonly duplicate?: readonly [key: string, id: string, longerMs?: number] | undefined;
  /** Its destination and its group. Only sends that have the same can share a run. */
  readonly target: string;
  /** The topic address, where `route` depends on the catalog. */
  readonly topic?: string | undefined;
  /** About how many copies a publish will make, so that a batch of them stays short. */
  readonly fanOut?: number | undefined;
  /** Called as the send leaves for Redis, and again if the catalog turns out to have changed. */
  route(): { readonly addresses: readonly string[]; readonly options?: SendOptions | undefined };
}

export interface SendOutcome {
  readonly matched: number;
  /** Set for a duplicate. */
  readonly firstId?: string;
}

/** See `lua/flows/handing-back.lua`. */
export interface HandedBackMessage {
  readonly priority: number;
  readonly options: SendOptions | undefined;
  readonly envelope: Uint8Array;
  /** It has come out of a mailbox, and the node has the only copy. No limit refuses it. */
  readonly wasStored?: boolean;
}

/** Why a message is dead-lettered. The `origin` is an address. */
export interface Death {
  readonly reason: string;
  readonly origin: string;
  readonly deliveries: number;
  readonly attempts: number;
}
