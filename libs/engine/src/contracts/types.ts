import type { Credentials, DeliveryState, Envelope, PenstockError, ReplayStart, Source } from '#model';
import type { Selector } from '#selector';
import type {
  Credit,
  DeliveryRef,
  HostDefaults,
  LeavingCause,
  ReturnOutcome,
  SubscriptionDefinition,
  TopicFilter,
} from '#store';

export interface HostSettings {
  readonly nodeName: string;
  /** The cluster-wide settings for a Redis that has none yet. Those in force are a `VirtualHost`'s `defaults`. */
  readonly defaults: HostDefaults;
  /** Those of them that the operator gave, which replace the stored ones when the node starts. */
  readonly statedDefaults: Partial<HostDefaults>;
  /** For a bridge, which serves no clients. */
  readonly guest?: boolean;
  readonly maxConnections: number;
  readonly maxSessions: number;
  readonly maxConsumers: number;
  readonly maxProperties: number;
  readonly maxMessageBytes: number;
  readonly maxTransactionMessages: number;
  readonly maxTransactionBytes: number;
  readonly maxTransactionWeight: number;
  readonly subscriberBufferBytes: number;
  readonly ackTimeoutMs: number;
  readonly groupPatienceMs: number;
  readonly drainTimeoutMs: number;
}

export interface SendRequest {
  readonly envelope: Envelope;
  /** The envelope's bytes, where the adapter already has them. */
  readonly encoded?: Uint8Array | undefined;
  /** Both count from `since`, on the store's clock; 0 for none. */
  readonly ttlMs?: number | undefined;
  readonly delayMs?: number | undefined;
  /** Now unless given, and never later. It keeps exact the times of a protocol that gives them outright. */
  readonly since?: number | undefined;
  readonly dedupeId?: string | undefined;
  readonly mandatory?: boolean | undefined;
  /** A level `*` or `>` in the topic's name is plain text, and no mistake. */
  readonly literal?: boolean | undefined;
  /** Makes it its topic's retained value or, with an empty body, clears that. */
  readonly retain?: boolean | undefined;
}

/** A client's number for a send or commit; see `ProducerIdentity`. The producer defaults to the connection. */
export interface Sequenced {
  readonly sequence: number;
  readonly floor: number;
  readonly producer?: string | undefined;
  readonly keepMs?: number | undefined;
}

/** One hand-over of a message. It holds no body, so an unsettled message costs the node little. */
export interface Delivery extends DeliveryState {
  readonly ref: DeliveryRef;
  /** Counts the consumer's deliveries, from 1. */
  readonly tag: number;
}

/** `recall` also takes back, through the sink's `revoked`, what would overtake the returned messages. */
export type Settlement = {
  readonly recall?: ReturnOutcome['recall'];
  /** The returned messages are never given to this consumer again. */
  readonly avoid?: boolean;
  /** The `notes` of their later deliveries. */
  readonly notes?: string;
} & (
  | { readonly kind: 'acknowledge' }
  /** The application never saw it. */
  | { readonly kind: 'release' }
  /** It may have been seen, and is not to blame: it comes back flagged, at no cost in attempts. */
  | { readonly kind: 'requeue' }
  /** Its consumer met trouble of the broker's own. It comes back flagged and backs off, at no cost in attempts. */
  | { readonly kind: 'postpone' }
  /** It failed, and follows the redelivery policy unless `delayMs` is given. */
  | { readonly kind: 'retry'; readonly delayMs?: number | undefined; readonly reason?: string | undefined }
  /** This consumer cannot be sent it. It goes unflagged to another, and is dead-lettered once all have said so. */
  | { readonly kind: 'undeliverable'; readonly reason: string }
  | { readonly kind: 'dead-letter'; readonly reason: string }
);

/** See `SubscriptionDefinition`. A subscription that is kept by `members` is global, whatever the client id. */
export type FilteredSource = Source & Pick<SubscriptionDefinition, 'filters' | 'keptBy'>;

export interface ConsumerOptions extends FilteredSource {
  /**
   * `pre` settles on the server before delivery. `automatic` promises that every message will be
   * acknowledged as it comes, which lets an unshared, non-durable subscriber do without a mailbox.
   */
  readonly acknowledge: 'explicit' | 'automatic' | 'pre';
  /** See `SelectorOptions`. */
  readonly convertStrings?: boolean | undefined;
  /** See `ConsumerRecord`. */
  readonly disposeAfterMs?: number | undefined;
  /** As `startAt`, and a subscription that exists is moved there. */
  readonly seekTo?: string | undefined;
  /** Names the consumer within its connection, also after a resume. With `startAt`, it then goes on from where it was. */
  readonly resumeKey?: number | undefined;
}

/** Which retained values a consumer gets. */
export interface RetainedFilter extends TopicFilter {
  readonly selector?: Selector | undefined;
  /** As in a `SubscriptionDefinition`. */
  readonly noLocal?: string | undefined;
}

/** The adapter's end of a consumer. Nothing is delivered before the first `flow`. */
export interface ConsumerSink {
  /**
   * Its client settles a message without waiting for later ones, and cannot give back what it was sent. It is then
   * given a group's next message only once it has settled the one before, so that none overtakes one that it returns.
   */
  readonly settlesOneByOne?: boolean;
  /** The same, but the client may wait for later messages. It gets them if it asks, or settles nothing for a while. */
  readonly maySettleInBatches?: boolean;
  /** Its client cannot say why a message failed. A failure after a refusal of the broker's own is put down to that. */
  readonly returnsWithoutCause?: boolean;
  deliver(delivery: Delivery, envelope: Uint8Array): void;
  /** These can no longer be settled. */
  revoked?(deliveries: readonly Delivery[], reason: 'recalled' | 'timeout'): void;
  /** The broker ended the consumer: its mailbox was deleted, or it fell too far behind. */
  ended(error: PenstockError): void;
}

export interface Consumer {
  /** The store's name for its mailbox or, for a plain subscriber, its topic. */
  readonly address: string;
  /** False for a plain subscriber, whose messages are not stored. */
  readonly hasMailbox: boolean;
  /** Whether deliveries are over once made, as for pre-acknowledge and plain subscribers. Settling them does nothing. */
  readonly presettled: boolean;
  /** The name under which a client that resumes lists what it keeps. Absent where deliveries are presettled. */
  readonly holder?: string | undefined;
  /** Where its subscription starts, if the consumer has made it in the past, or moved it. */
  start?: ReplayStart | undefined;
  /** Says that its client is about to close it only to resume elsewhere. */
  awaitClient?(): void;
  /** Sets the limits on all deliveries since the consumer began. They may fall as well as rise. */
  flow(credit: Credit): void;
  /** Resolves once the sink has had all that is ready, as far as credit goes. Credit stays as it is. */
  drain(): Promise<void>;
  /** Has an unshared subscriber sent retained values behind what waits for it. The caller checks its right to them. */
  sendRetained(filter: RetainedFilter): void;
  /** Takes away all credit, and resolves once nothing more is on its way. */
  withdraw(): Promise<void>;
  /** The delivery with this tag, while it is unsettled. */
  held(tag: number): Delivery | undefined;
  /** Every unsettled delivery, oldest first. */
  allHeld(): Delivery[];
  /** Resolves once stored. Rejects with `STALE_DELIVERY` if any was no longer held; the rest are settled. */
  settle(deliveries: readonly Delivery[], settlement: Settlement): Promise<void>;
  /** Restarts the acknowledgement timeout of all that it holds. */
  extend(): void;
  /** Ends it, and returns what it holds. */
  close(cause: LeavingCause): Promise<void>;
  /** Ends it, and releases what it holds as unseen, except `keep`, which can still be settled. */
  retire(keep: readonly Delivery[]): Promise<void>;
}

/** What a client that resumes still works on, of one consumer. */
export interface KeptOptions {
  readonly source: Source;
  readonly holder: string;
  readonly deliveries: readonly Pick<Delivery, 'tag' | 'ref'>[];
  readonly sink: ConsumerSink;
  /** Gets a consumer that holds those that were not stale, and can only settle them. Not called if all were. */
  adopted(consumer: Consumer): void;
}

/** A certificate that a client showed: the user whom a trusted authority vouches for, or why it proves nothing. */
export type ClientCertificate = { readonly user: string; readonly expiresAt: number } | { readonly problem: string };

export interface ConnectionOptions {
  readonly protocol: string;
  /** The client's network address. */
  readonly address?: string | undefined;
  /** With neither the client is anonymous, and with both the credentials count. A broker with no users ignores them. */
  readonly credentials?: Credentials | undefined;
  readonly certificate?: ClientCertificate | undefined;
  /** The user's default where not given. */
  readonly vhost?: string | undefined;
  /** STOMP's `host` or AMQP's hostname. `vhost:NAME` overrides `vhost`; the bare name of a virtual host does not. */
  readonly hostname?: string | undefined;
  readonly clientId?: string | undefined;
  readonly resumeToken?: string | undefined;
  readonly kept?: readonly KeptOptions[] | undefined;
}

export interface ConnectionListener {
  /** The node is shutting down. The client should finish its work and connect to another. */
  move(): void;
  /** The broker ended the connection. It is closed already, so the adapter only tells the client. */
  ended(error: PenstockError): void;
}
