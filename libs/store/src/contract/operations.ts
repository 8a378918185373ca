import type { OnChange } from '#model';
import type { FillProgress } from './history.js';
import type { PlaceWish, Rooms } from './partitions.js';
import type { Unseeded } from './retained.js';
import type { Stub } from './cold.js';
import type { WantedSchedule } from './host-records.js';
import type { SessionOperations } from './sessions.js';
import type {
  BulkProgress,
  DefinitionChanges,
  Intervention,
  MessageState,
  Revised,
  WalkPosition,
} from './administering.js';
import type { ConnectionRecord, ConsumerRecord, LeavingCause, ReturnOutcome } from './consuming.js';
import type { RouteFilter, SubscriptionDefinition } from './routes.js';
import type { Death, HandedBackMessage, SendOptions, SendOutcome, StoreSend } from './sends.js';
import type { DestinationSettings } from './settings.js';

/** See `lua/records/producer.lua`. */
export type PackedIdentity = readonly [
  producer: string,
  sequence: number,
  floor: number,
  connection: string,
  generation: number,
  keepMs?: number | false,
  offsets?: readonly number[],
];

/** See `lua/flows/burst.lua`. */
export type PackedRun = [
  priority: number,
  ends: number[],
  body: number | string,
  positions: number | number[],
  expiries: false | number | number[],
  duplicates: false | (NonNullable<StoreSend['duplicate']> | false)[],
];
export type PackedBurst = [addresses: readonly string[], options: SendOptions | false, ...runs: PackedRun[]];

/** See `lua/flows/seeding.lua`. */
export interface PackedSeed {
  readonly topic: string;
  readonly cursor: string;
  readonly priority: number;
  readonly expiry: number | undefined;
  readonly group: string | undefined;
  /** The index of the argument that holds it, as a run's body would. */
  readonly body: number;
}

/** Five values for each range: run, priority, from, to and token; see `lua/flows/settle.lua`. */
export type PackedRanges = (string | number | false)[];
export type PackedSettlement = [address: string, consumer: string, ranges: PackedRanges, outcome?: ReturnOutcome];
/** See `lua/flows/instalments.lua`. */
export type PackedInstalments = readonly [id: string, count: number];
export type PackedKept = [address: string, consumer: string, successor: string, ranges: PackedRanges];

/** The positions of the deliveries that were no longer held, or false where their consumer is gone. */
export type Stale = readonly number[] | false;

/** How many mailboxes a message reached, the outcome of its duplicate, or the outcome of an earlier try. */
export type RawOutcome = number | SendOutcome | { readonly repeated: unknown };

/** `replays` says that the consumer has made a subscription that starts in the past. */
export type Attached = true | 'replays' | Unseeded;
/** See `lua/flows/spanning.lua`. */
export interface PackedPart {
  readonly bursts: readonly PackedBurst[];
  readonly settlements: readonly PackedSettlement[];
  readonly instalments: PackedInstalments | undefined;
  readonly outcomes: [identity: PackedIdentity, last: number, outcome: unknown][];
  readonly freed: number | undefined;
}
export type PartReply =
  | true
  | {
      readonly failure?: { readonly refused: string };
      readonly duplicates?: readonly (readonly [burst: number, outcome: SendOutcome])[];
    };

/** An operator's action lists the mailboxes `elsewhere` whose rooms it was not given. */
export type Intervened = BulkProgress & {
  position?: WalkPosition;
  elsewhere?: string[];
  stub?: Stub;
  passed?: number;
};

/** What a node needs only where a virtual host has several partitions; see `lua/calls/partition-operations.lua`. */
interface PartitionOperations {
  know_partitions(): true;
  place(address: string, wish: PlaceWish): number | false;
  relocate(address: string, partition: number): number | false;

  visit(id: string, connection: ConnectionRecord, generation: number, hasKept: boolean): true;
  keep(id: string, connection: ConnectionRecord, kept: PackedKept[]): Stale[];
  end_visit(id: string, generation: number | undefined, cause: LeavingCause | 'failover', lingerMs?: number): boolean;

  prepare(work: string, part: PackedPart, decider: number, connection: string, generation?: number): PartReply;
  decide(
    work: string,
    part: PackedPart,
    others: readonly number[],
    floor: number,
    connection: string,
    generation?: number,
  ): PartReply;
  finish(work: string, verdict: 'commit' | 'abort' | 'given-up'): true;
  hasten(connection: string): boolean;
  refuse(identity: PackedIdentity, refusal: object): { readonly repeated: unknown };
  weigh(settlements: readonly PackedSettlement[]): number;
  earlier(
    identities: readonly (readonly [producer: string, sequence: number])[],
    keys: readonly string[],
  ): { outcomes: unknown[]; highest: number[]; duplicates: unknown[] };
}

export interface Watcher {
  readonly consumer: string;
  readonly number: number;
  readonly returns: number;
  readonly throttled: boolean | undefined;
}

/**
 * What a node can ask for in its batched call: the arguments and the result of each operation. Any may give a refusal
 * instead. The Lua is in `lua/calls/*-operations.lua`.
 */
export interface Operations extends SessionOperations, PartitionOperations {
  send(identity: PackedIdentity | false, count: number, bursts: PackedBurst[]): number | RawOutcome[];
  commit(
    identity: PackedIdentity | false,
    bursts: PackedBurst[],
    settlements: readonly PackedSettlement[],
    instalments?: PackedInstalments,
  ): RawOutcome[] | { readonly repeated: unknown };
  pin(instalments: string, index: number, settlements: readonly PackedSettlement[]): boolean;
  unpin(instalments: string): true;
  settle(address: string, consumer: string, ranges: PackedRanges, outcome?: ReturnOutcome): Stale;
  flow(address: string, consumer: string, limit: number, byteLimit: number, taken: number): boolean;
  mark(mark: number): true;
  room(address: string): Rooms[string];

  open(
    id: string,
    connection: ConnectionRecord,
    kept: PackedKept[],
  ): { generation: number; resumed: boolean; stale: Stale[] };
  close(id: string, generation: number | undefined, cause: LeavingCause, lingerMs?: number): boolean;
  route(connection: string, key: string, route?: RouteFilter): boolean;
  create_temporary(connection: string, generation: number, address: string): true;
  delete_temporary(connection: string, address: string): number;
  attach(
    address: string,
    consumer: ConsumerRecord,
    generation: number,
    definition?: SubscriptionDefinition,
    onChange?: OnChange,
  ): Attached;
  detach(address: string, consumer: string, cause?: LeavingCause): boolean;
  drain(address: string, consumer: string): boolean | 'filling' | 'cold';
  recalled(address: string, consumer: string): boolean;
  extend(address: string, consumer: string, ranges: PackedRanges, leaseMs: number): Stale;
  claim(
    address: string,
    consumer: string,
    priority: number,
    numbers: readonly number[],
    numbering: string,
  ): { dealt: number; stub?: Stub };
  begin_seeding(address: string, consumer: string): number;
  seed(address: string, consumer: string, seeds: PackedSeed[]): number;
  finish_seeding(address: string, consumer: string): number;
  watch(address: string, watcher?: Watcher): boolean;
  outcome(producer: string, sequence: number): { outcome?: unknown };
  dead_letter(
    topic: string | undefined,
    usualQueue: string,
    message: Omit<HandedBackMessage, 'envelope'> & { readonly body: number },
    death: Death,
  ): number;
  dropped(event: 'discarded' | 'expired', count: number): true;

  seek(address: string, from: number | undefined): { discarded: number; topic: string };
  fill(
    address: string,
    fill: FillProgress & { before: number; fills: number; bytes: number },
    bursts: PackedBurst[],
  ): boolean;
  awaits_fill(address: string): boolean;
  await_client(address: string): true;

  declare(
    address: string,
    own?: Partial<DestinationSettings>,
    definition?: SubscriptionDefinition,
    onChange?: OnChange,
  ): boolean;
  define(changes: Omit<DefinitionChanges, 'rules'> & { rules: { key: string; value: object }[] }): true;
  set_rule(key: string, rule?: object): boolean;
  put(key: string, value?: object): boolean;
  revise(key: string, value?: Revised): boolean;
  revise_schedule(name: string, revision: string | false, wanted?: WantedSchedule): boolean;
  audit(json: string): true;
  intervene(
    address: string,
    prioritiesAndNumbers: number[],
    states: Partial<Record<MessageState, true>>,
    action: Intervention,
    target?: string,
    rooms?: Rooms,
  ): Intervened;
  intervene_all(address: string, action: 'delete' | 'replay', position?: WalkPosition, rooms?: Rooms): Intervened;
  delete(address: string, ifUnused: boolean): number;
  delete_retained(topic: string): boolean;
  pause(address: string, paused: boolean): true;
  disconnect(connection: string): boolean;
  feed(prefixes: readonly string[]): true;
  report_demand(address: string): boolean;
  announce(key: string, value?: object, connection?: string, generation?: number): boolean;
}

export type OperationName = keyof Operations;
export type OperationCall<Name extends OperationName = OperationName> = {
  [Each in Name]: readonly [Each, ...Parameters<Operations[Each]>];
}[Name];
export type OperationResult<Name extends OperationName> = ReturnType<Operations[Name]>;
