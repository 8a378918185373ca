import type { OperationCall, OperationResult, PackedIdentity, RawOutcome } from '../contract/operations.js';
import type { ProducerIdentity, SendOutcome, StoreSend } from '../contract/sends.js';
import { MOST_BYTES, MOST_WEIGHT, type Operation, type Stays } from './batch.js';
import type { CallContents } from './bodies.js';
import { packBursts } from './bursts.js';
import { unlessRefused } from './refusals.js';

export function packIdentity(identity: ProducerIdentity | undefined): PackedIdentity | false {
  if (!identity) return false;
  const { producer, sequence, floor, connection, generation, keepMs } = identity;
  return [producer, sequence, floor, connection, generation, keepMs];
}

/** What a further message in a run costs the script, beside the run itself. */
const FOLLOWER_WEIGHT = 1 / 16;

/** Adds up the weight, the bytes and the copies of sends. */
export class SendsLoad {
  weight = 0;
  bytes = 0;
  copies = 0;
  private readonly targets = new Set<string>();
  private lastTarget: string | undefined;

  add({ target, fanOut = 0, envelope }: StoreSend): void {
    const startsRun = target !== this.lastTarget && this.targets.size < this.targets.add(target).size;
    // A further copy of a run costs the script a fraction of what the first does.
    this.weight += (1 + fanOut / 4) * (startsRun ? 1 : FOLLOWER_WEIGHT);
    this.bytes += envelope.length;
    this.copies += fanOut || 1;
    this.lastTarget = target;
  }
}

/** What a repeat says of its first try, or else the outcome itself. Throws a refusal. */
export function originalOutcome<Outcome>(raw: Outcome | { readonly repeated: unknown }): Outcome {
  const repeated = typeof raw === 'object' && raw !== null && 'repeated' in raw;
  return unlessRefused(repeated ? raw.repeated : raw) as Outcome;
}

export function sendOutcome(raw: RawOutcome): SendOutcome {
  const outcome = originalOutcome<number | SendOutcome>(raw);
  return typeof outcome === 'number' ? { matched: outcome } : outcome;
}

/** Where a virtual host has several partitions, a send may turn out to belong in another. */
interface Guard {
  readonly stays: Stays;
  readonly identity: ProducerIdentity | undefined;
}

/**
 * One operation for the sends of one producer, whose sequence numbers follow one another. Between guarded sends, the
 * numbers of other partitions' may be missing.
 */
export class Sends implements Operation {
  readonly traits = new SendsLoad();
  private sends: StoreSend[] = [];
  private resolvers: ((outcome: SendOutcome) => void)[] = [];
  private rejecters: ((error: unknown) => void)[] = [];
  private guards: Guard[] = [];
  private lastSequence = 0;

  constructor(private readonly identity: ProducerIdentity | undefined) {}

  takes(send: StoreSend, identity: ProducerIdentity | undefined, isGuarded: boolean): boolean {
    const { identity: first, traits } = this;
    if (traits.weight >= MOST_WEIGHT || traits.bytes + send.envelope.length > MOST_BYTES) return false;
    if (isGuarded !== this.guards.length > 0) return false;
    if (!first || !identity) return first === identity;
    return (
      (isGuarded ? identity.sequence > this.lastSequence : identity.sequence === this.lastSequence + 1) &&
      identity.generation === first.generation &&
      identity.producer === first.producer
    );
  }

  add(send: StoreSend, identity: ProducerIdentity | undefined, stays: Stays | undefined): Promise<SendOutcome> {
    this.traits.add(send);
    this.sends.push(send);
    this.lastSequence = identity?.sequence ?? 0;
    if (stays) this.guards.push({ stays, identity });
    return new Promise((resolve, reject) => {
      this.resolvers.push(resolve);
      this.rejecters.push(reject);
    });
  }

  stays(contents: CallContents): boolean {
    const staying = this.guards.map(({ stays }) => stays(contents));
    if (!staying.includes(false)) return true;
    const left = <Item>(items: Item[]): Item[] => items.filter((_, at) => staying[at]);
    [this.sends, this.guards] = [left(this.sends), left(this.guards)];
    [this.resolvers, this.rejecters] = [left(this.resolvers), left(this.rejecters)];
    return this.sends.length > 0;
  }

  build(contents: CallContents): OperationCall {
    return ['send', this.packedIdentity(), this.sends.length, packBursts(this.sends, contents, false)];
  }

  resolve(result: OperationResult<'send'>): void {
    if (typeof result === 'number') {
      const outcome = { matched: result };
      for (const resolve of this.resolvers) resolve(outcome);
      return;
    }
    result.forEach((raw, position) => {
      try {
        this.resolvers[position]?.(sendOutcome(raw));
      } catch (error) {
        this.rejecters[position]?.(error);
      }
    });
  }

  reject(error: unknown): void {
    for (const reject of this.rejecters) reject(error);
  }

  private packedIdentity(): PackedIdentity | false {
    const first = packIdentity(this.guards[0]?.identity ?? this.identity);
    if (!first || this.guards.length === 0) return first;
    const offsets = this.guards.map(({ identity }) => (identity?.sequence ?? 0) - first[1]);
    const [producer, sequence, floor, connection, generation, keepMs = false] = first;
    return offsets.at(-1) === offsets.length - 1
      ? first
      : [producer, sequence, floor, connection, generation, keepMs, offsets];
  }
}
