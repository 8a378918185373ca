import { ignore } from '#model';
import { AT_ONCE } from '../codec/at-once.js';
import type { Stays } from '../codec/batch.js';
import { packBursts, spreadOutcomes } from '../codec/bursts.js';
import { weightOfRanges } from '../codec/ranges.js';
import { originalOutcome, packIdentity, sendOutcome, SendsLoad } from '../codec/sends.js';
import type { PackedBurst, PackedSettlement, RawOutcome } from '../contract/operations.js';
import type { ProducerIdentity, SendOutcome, StoreSend } from '../contract/sends.js';
import type { Exchange } from './exchange.js';
import { pinAhead } from './instalments.js';

/** Asking for a queue's room makes it on first use, so the call of a large commit has none to make. */
export function makeQueuesAhead(exchange: Exchange, sends: readonly StoreSend[]): void {
  if (sends.length <= AT_ONCE.copies) return;
  const queues = new Set(sends.flatMap((send) => (send.topic === undefined ? send.route().addresses : [])));
  for (const address of queues) exchange.submit(['room', address]).catch(ignore);
}

/** Commits a transaction that lies in one partition. With an identity, the sends' outcomes are not returned. */
export async function submitCommit(
  exchange: Exchange,
  sends: readonly StoreSend[],
  settlements: readonly PackedSettlement[],
  identity: ProducerIdentity | undefined,
  stays?: Stays,
): Promise<SendOutcome[]> {
  const traits = new SendsLoad();
  for (const send of sends) traits.add(send);
  for (const [, , ranges] of settlements) traits.weight += weightOfRanges(ranges);
  let bursts: PackedBurst[] = [];
  makeQueuesAhead(exchange, sends);
  const instalments = pinAhead(exchange, settlements);
  const committed = exchange.submitLate(
    (contents) => {
      bursts = packBursts(sends, contents, true);
      return ['commit', packIdentity(identity), bursts, instalments ? [] : settlements, instalments?.packed];
    },
    traits,
    stays,
  );
  const unpinned = instalments?.unpin();
  const raw = await committed;
  if (unpinned) await unpinned;
  return spreadOutcomes(bursts, originalOutcome<RawOutcome[]>(raw).map(sendOutcome));
}
