import type { Stays } from '../codec/batch.js';
import { packBursts, spreadOutcomes } from '../codec/bursts.js';
import { weightOfRanges } from '../codec/ranges.js';
import { originalOutcome, packIdentity, sendOutcome, SendsLoad } from '../codec/sends.js';
import type { PackedBurst, PackedSettlement, RawOutcome } from '../contract/operations.js';
import type { ProducerIdentity, SendOutcome, StoreSend } from '../contract/sends.js';
import type { Exchange } from './exchange.js';
import { pinAhead } from './instalments.js';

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
