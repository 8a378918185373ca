import { ByteReader, ByteWriter } from './bytes.js';
import { ignore } from './errors.js';
import { allocate, borrow, giveBack } from './slab.js';
import { readOperation, writeOperation, type Operation } from './wire.js';

/** A frame is cut once it passes this, so that one side can start on it while the other goes on. */
const FRAME_BYTES = 64 * 1024;
/** What the fields of an operation usually stay under. */
const FIELD_BYTES = 32;

/** Any number of operations, to be sent as one WebSocket message. */
export interface Frame {
  readonly bytes: Uint8Array;
  /** A large envelope, which follows `bytes` and is not copied into them. */
  readonly tail: Uint8Array | undefined;
  /** To be called once the socket no longer needs `bytes`, whose memory is then used again. */
  readonly release: () => void;
}

function envelopeOf(operation: Operation): Uint8Array | undefined {
  const { op } = operation;
  return op === 'send' || op === 'deliver' || op === 'handBack' ? operation.envelope : undefined;
}

/** Only the last envelope can be left out, as `tail`. */
function writeOperations(memory: Uint8Array, operations: readonly Operation[], tail?: Uint8Array): Uint8Array {
  const writer = new ByteWriter(memory);
  let left = operations.length;
  for (const operation of operations) {
    writeOperation(writer, operation);
    const envelope = envelopeOf(operation);
    if ((--left > 0 || !tail) && envelope) writer.raw(envelope);
  }
  return writer.finish();
}

export function encodeFrame(operations: readonly Operation[]): Uint8Array {
  return writeOperations(allocate(FIELD_BYTES * operations.length), operations);
}

/** Calls `handle` with each operation in turn, so those before a malformed one still count. */
export function decodeFrame(frame: Uint8Array, handle: (operation: Operation) => void): void {
  for (const reader = new ByteReader(frame, 'frame'); !reader.done;) handle(readOperation(reader));
}

/** Gathers the operations of one turn of the event loop into few frames. */
export class FrameBatcher {
  /** Until this changes, an operation that was added is unsent and may still be added to. */
  framesWritten = 0;
  private operations: Operation[] = [];
  private bytes = 0;
  private scheduled = false;

  constructor(
    private readonly write: (frame: Frame) => void,
    private readonly defer: (flush: () => void) => void,
  ) {}

  add(operation: Operation): void {
    const envelope = envelopeOf(operation);
    this.operations.push(operation);
    this.bytes += FIELD_BYTES;
    if (envelope && envelope.length >= FRAME_BYTES) return this.cut(envelope);
    this.bytes += envelope?.length ?? 0;
    if (this.bytes >= FRAME_BYTES) return this.flush();
    if (this.scheduled) return;
    this.scheduled = true;
    this.defer(this.flushDeferred);
  }

  flush(): void {
    if (this.operations.length > 0) this.cut(undefined);
  }

  private readonly flushDeferred = (): void => {
    this.scheduled = false;
    this.flush();
  };

  private cut(tail: Uint8Array | undefined): void {
    const borrowed = borrow(this.bytes);
    const bytes = writeOperations(borrowed ?? allocate(this.bytes), this.operations, tail);
    this.operations = [];
    this.bytes = 0;
    this.framesWritten++;
    this.write({ bytes, tail, release: borrowed ? () => giveBack(borrowed) : ignore });
  }
}
