import type { SubscriptionDefinition } from './routes.js';

/** What a client asks of the session under its client id; see `lua/lifecycle/sessions.lua`. */
export interface SessionTerms {
  readonly user: string | undefined;
  /** Ends the stored session, if there is one. */
  readonly fresh: boolean;
  /** The name of the session, should it be new. No other has had it. */
  readonly name: string;
  /** The start of the producer under which the session's steps are numbered. Its name is the rest. */
  readonly producerPrefix: string;
  /** How long it outlasts the connection; absent for ever. */
  readonly expiryMs: number | undefined;
  readonly will: { readonly data: string; readonly delayMs: number; readonly producer: string } | undefined;
}

export interface DueWill {
  readonly data: string;
  readonly producer: string;
  readonly sequence: number;
}

/** What a session's client left to be done, which takes a node. Several may do it at once, to the same effect. */
export interface SessionDuties {
  readonly name: string;
  readonly will?: DueWill;
  /** Present once it has ended: its mailbox is to be deleted, and it leaves the subscriptions at these addresses. */
  readonly memberships?: readonly string[];
}

export interface BegunSession {
  readonly name: string;
  /** The producer of its earlier steps. Absent where it is new. */
  readonly earlierProducer?: string;
  /** Each note's name, and then its text. */
  readonly notes: readonly string[];
}

/** What a client changes as it leaves. */
export interface Parting {
  readonly dropsWill?: boolean | undefined;
  /** `false` for ever. */
  readonly expiryMs?: number | false | undefined;
}

/** A connection's id and generation. */
export type SessionHolder = readonly [connection: string, generation: number];

export interface DutiesDone {
  readonly name: string;
  readonly cleared: boolean;
  readonly willSequence: number | undefined;
  /** The will was refused for now, and is to be tried again. */
  readonly willRefused: boolean;
}

/** The Lua is in `lua/calls/session-operations.lua`. */
export interface SessionOperations {
  begin_session(holder: SessionHolder, terms: SessionTerms): BegunSession | { readonly duties: SessionDuties };
  part_session(holder: SessionHolder, parting: Parting): boolean;
  note(holder: SessionHolder, name: string, stored: string[], removed: string[], bytes: number): true;
  session_duties(clientId: string): SessionDuties | false;
  session_duties_done(clientId: string, done: DutiesDone): true;
  refilter(address: string, consumer: string, definition: SubscriptionDefinition, topics: readonly string[]): true;
  membership(address: string, member: string, present: boolean, consumer?: string): boolean;
}
