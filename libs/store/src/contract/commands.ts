import type { DeadLetter, DeliveryState } from '#model';
import type { ColdCommands, ColdNews, StubReading } from './cold.js';
import type { StoredAuditEntry, StoredSchedule } from './host-records.js';
import type { HistoryCommands, ReplayDemand } from './history.js';
import type { OperationCall } from './operations.js';
import type { Behind, MailReport, PartitionReport } from './partitions.js';
import type * as Reports from './reports.js';
import type { MessageState, WalkPosition } from './administering.js';
import type { CatalogChanges } from './routes.js';
import type { HostDefaults, SettingsRule } from './settings.js';

/** What the store says of a range of messages beside their envelopes. */
export interface Traits extends Pick<DeliveryState, 'retention'> {
  /** One time for all, or a list with 0 for never. */
  readonly expiries?: number | readonly number[];
  readonly group?: string;
  readonly notes?: string;
  readonly death?: Omit<DeadLetter, 'origin'> & { readonly origin: string };
}

/** The events of `lua/calls/relay.lua`. A `body` is the index of an attached one, from 1. */
export type OutboxEvent =
  | readonly [
      'deliver',
      consumer: string,
      run: string,
      priority: number,
      from: number,
      to: number,
      token: number,
      deliveryCount: number,
      /** Where negative, the ordinal of a bundle that the node keeps. */
      body: number,
      offset: number,
      traits?: Traits | false,
    ]
  | readonly ['gone', consumer: string, count: number, bytes: number]
  | readonly ['give', consumer: string, count: number, deliveryCount: number, traits: Traits | false, body: number]
  | readonly [
      'publish',
      routes: readonly string[],
      count: number,
      traits: Traits & { readonly deliverAt?: number; readonly origin?: string },
      body: number,
    ]
  | readonly ['recalled', consumer: string, prioritiesFromsAndTos: readonly number[], more?: true]
  | readonly ['deleted', consumer: string]
  | readonly ['overflowed', consumer: string]
  | readonly ['look', address: string]
  | readonly ['superseded', connection: string, generation: number]
  | readonly ['disconnected', generation: number]
  | readonly ['demand', address: string, used: boolean, credit: number]
  | readonly ['replay', demand: ReplayDemand]
  | readonly ['duties', clientId: string]
  | readonly ['arrived', connection: string, generation: number, consumer?: string]
  | readonly ['overflow']
  | readonly ['mark', mark: number];

/** What a node is told as it joins. It says these in each call, so that the store can tell when data was lost. */
export interface Joined {
  readonly dataId: string;
  readonly restarts: number;
  readonly joinedAt: number;
}

export interface ExchangeRequest extends Joined {
  readonly node: string;
  readonly sequence: number;
  readonly cursor: string;
  readonly catalogVersion: number;
  readonly topics: readonly string[];
  readonly keptFrom: number;
  readonly renew: boolean;
  readonly operations: readonly OperationCall[];
}

export interface ExchangeAnswer {
  readonly status: 'ok' | 'reroute';
  readonly results?: readonly unknown[];
  readonly events: readonly OutboxEvent[];
  readonly cursor: string;
  readonly more?: boolean;
  /** A message of this call went straight to an idle consumer. */
  readonly handedOver?: true;
  readonly catalog?: CatalogChanges;
  readonly cold?: ColdNews;
  readonly now: number;
  readonly restarts: number;
  readonly choresAt?: number;
  /** How many mailboxes have yet to take the copies of wide publishes, if any have. */
  readonly owed?: number;
  readonly discarding?: true;
  /** The time of the oldest rule or file of definitions that has yet to reach every mailbox. */
  readonly adjustingSince?: number;
  readonly sweptAt?: number;
  readonly mail?: MailReport;
  /** Present where the call renewed the lease. */
  readonly defaults?: HostDefaults;
}

export type RawMailbox = Omit<Reports.MailboxInfo, 'settings'> & { readonly settings: HostDefaults };

export interface BrowsedRange extends Reports.Whereabouts {
  readonly priority: number;
  readonly from: number;
  readonly to: number;
  readonly body: number;
  readonly state: MessageState;
  readonly deliveries: number;
  readonly attempts: number;
  readonly traits: Traits | false;
}

export interface ScanRequest {
  readonly address: string;
  readonly positions: readonly number[];
  /** Without it the tracks of returned messages are read on from their positions, whatever has come back since. */
  readonly returns: number | undefined;
  readonly numbering: string;
}

/** The request and the result of each call of the script. Any may give a refusal instead. The Lua is in `lua/calls`. */
export interface Commands extends ColdCommands, HistoryCommands {
  exchange(request: ExchangeRequest): ExchangeAnswer | { readonly status: 'fenced' | 'lost' };

  join(request: {
    node: string;
    name: string;
    defaults: HostDefaults;
    previous: string | undefined;
    guest: boolean | undefined;
    /** Which one it is, unless it is home. */
    partition?: number;
    /** How many a virtual host has that this join makes. */
    partitions?: number;
  }): Joined & { readonly defaults: HostDefaults; readonly partitions?: number };
  leave(request: { node: string }): true;
  configure(request: { changes: Partial<HostDefaults> }): HostDefaults;

  partitions(request: { address?: string }): {
    count: number;
    relocations: number;
    relocating?: number;
    isRelocating?: boolean;
    departures?: number;
  };
  raise(request: { count: number }): { before: number; spreads: boolean; mail?: MailReport };
  collect(request: { to: number; read: string | undefined; none?: true }): { ids: string[]; more: boolean };
  deliver(request: { from: number; ids: readonly string[] }): { read: string; all: boolean; mail?: MailReport };

  sweep(request: object): Reports.Sweep & { mail?: MailReport };
  schedulers(request: object): Reports.SchedulerInfo[];
  announce_scheduler(request: { id: string; name: string; uptimeMs: number; lifeMs: number }): true;

  describe(request: { address: string }): RawMailbox;
  list(request: { prefix: string; count: number; after: string | undefined }): RawMailbox[];
  browse(request: {
    address: string;
    states: Partial<Record<MessageState, true>>;
    count: number;
    position: WalkPosition | undefined;
  }): { ranges: BrowsedRange[]; position?: WalkPosition; through: number; now: number; cold?: StubReading };
  scan(request: ScanRequest):
    | false
    | (Omit<Reports.ScanChunk, 'messages'> & {
        ranges?: [from: number, to: number, deliveries: number, body: number, refused: boolean][];
        cold?: StubReading;
      });
  retained_topics(request: { prefix: string; after: string | undefined; count: number; behind?: Behind }): string[];
  retained_values(request: { topics: readonly string[]; behind?: Behind }): {
    values: [topic: string, body: number, expiresAt: number, storedAt: number, publisher: string][];
    read: number;
  };
  rules(request: object): SettingsRule[];
  schedule(request: { name: string }): { now: number; stored?: StoredSchedule };
  schedules(request: { count: number; after: string | undefined }): { page: string[]; after?: string };
  audit(request: { count: number; before: number | undefined }): StoredAuditEntry[];
  overview(request: object): Omit<Reports.HostOverview, 'partitions'> & {
    own: Pick<PartitionReport, 'mailboxes' | 'prepared' | 'preparedMs' | 'letters' | 'lettersMs'>;
  };
  survey(request: { address: string | undefined; after: string | undefined }): {
    now: number;
    mailboxes: (RawMailbox & { holders: Reports.HolderInfo[]; oldest?: number; coldSince?: number })[];
    after?: string;
  };
  connections(request: { cursor: string }): { connections: Reports.ConnectionInfo[]; cursor: string };
}

export type CommandName = keyof Commands;
export type CommandRequest<Name extends CommandName> = Parameters<Commands[Name]>[0];
export type CommandResult<Name extends CommandName> = ReturnType<Commands[Name]>;

/** The result of one call of the migration's script, or false where there is nothing to convert. */
export type MigrationStep = false | { finished: boolean; messages: number; mailboxes: number; of: number };
