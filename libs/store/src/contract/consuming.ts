import type { DeliveryState } from '#model';
import type { DeliveryRef } from './reference.js';

export interface Held {
  readonly ref: DeliveryRef;
}

export interface StoredDelivery extends Held, DeliveryState {
  /** The same for all the messages of one message group. */
  readonly group: string | undefined;
  readonly envelope: Uint8Array;
}

/** What a client that resumes still works on, of one consumer. */
export interface Kept<Delivery extends Held = Held> {
  readonly address: string;
  readonly consumer: string;
  /** The id of the consumer that takes them over, and that can only settle them. */
  readonly successor: string;
  readonly deliveries: readonly Delivery[];
}

export interface PlainPublish extends Pick<DeliveryState, 'retention'> {
  readonly routes: readonly string[];
  readonly envelope: Uint8Array;
  readonly expiresAt: number;
  readonly deliverAt: number;
  /** The publisher's connection id. */
  readonly origin: string | undefined;
}

export interface Acknowledgement {
  readonly address: string;
  readonly consumer: string;
  readonly deliveries: readonly Held[];
  /** Returns them instead. */
  readonly outcome?: ReturnOutcome | undefined;
}

/** How deliveries come back; see `lua/flows/return.lua`. */
export interface ReturnOutcome {
  readonly seen?: boolean | undefined;
  readonly attempt?: boolean | undefined;
  /** They back off as if each delivery had been an attempt, and are never given up on. */
  readonly postpone?: boolean | undefined;
  readonly delayMs?: number | undefined;
  readonly reason?: string | undefined;
  readonly deadLetter?: string | undefined;
  /** Frees their message groups for other consumers. */
  readonly disown?: boolean | undefined;
  /** They are never given to this consumer again. */
  readonly avoid?: boolean | undefined;
  /** With `avoid`, the reason to dead-letter them if that leaves no consumer to take them. */
  readonly deadLetterIfAllAvoid?: string | undefined;
  readonly notes?: string | undefined;
  readonly recall?: 'all' | 'group' | 'seen-group' | undefined;
  /** Further chunks of this return follow, which the recall must wait for. */
  readonly more?: boolean | undefined;
}

/**
 * What a leaving consumer's messages count: nothing (`unseen`), a delivery (`seen`), and for
 * `lost` also an attempt for the oldest.
 */
export type LeavingCause = 'unseen' | 'seen' | 'lost';

export interface ConsumerRecord {
  readonly id: string;
  readonly connection: string;
  readonly preAcknowledged?: boolean | undefined;
  /** Its selector, where it claims messages by id instead of being dispatched to. */
  readonly selective?: string | undefined;
  readonly leaseMs?: number | undefined;
  /** With `false`, its subscription does without the retained values that it still lacks. */
  readonly retained?: boolean | undefined;
  /** A queue or durable subscription that it makes is deleted, with its messages, once it has had no consumer for this long. */
  readonly disposeAfterMs?: number | undefined;
}

export interface ConnectionRecord {
  readonly clientId?: string | undefined;
  readonly user?: string | undefined;
  readonly protocol: string;
  /** Its client may have had an earlier opening. */
  readonly resumes?: boolean | undefined;
  readonly address?: string | undefined;
}

/** Limits since the consumer attached, so that repeating or merging them is harmless. */
export interface Credit {
  readonly messages: number;
  readonly bytes: number;
  /** Under pre-acknowledge, how many messages the application has taken. */
  readonly taken: number;
}
