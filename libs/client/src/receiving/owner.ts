import type { PenstockError } from '#model';
import type { ConnectionStatus, ResolvedOptions } from '../api/options.js';
import type { AcknowledgeMode } from '../api/session.js';
import type { Link } from '../transport/link.js';
import type { Keeper } from './keeper.js';

/** The connection, as its receivers see it. */
export interface ReceiverConnection {
  readonly options: ResolvedOptions;
  readonly link: Link;
  readonly keeper: Keeper;
  /** Whether messages may be handed to the application now. */
  readonly running: boolean;
  newHandle(): number;
  report(error: PenstockError): void;
  status(status: ConnectionStatus): void;
  noteProgress(): void;
}

/** The session, as its receivers see it. */
export interface ReceiverSession {
  readonly core: ReceiverConnection;
  readonly mode: AcknowledgeMode;
  readonly automatic: boolean;
  readonly batched: boolean;
  readonly transaction: { fail(cause: unknown): void } | undefined;
  /** How many listeners and hand-backs are under way. Closing waits for them. */
  unfinishedWork: number;
  acknowledgeAll(): Promise<void>;
  forget(handle: number): void;
}
