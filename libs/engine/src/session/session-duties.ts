import { hasCode, isBrokerTrouble, messageOf, type SubscriptionName } from '#model';
import { addressOf, isVerdict, type Logger, type SessionDuties, type DueWill } from '#store';
import type { Access } from '../security/access.js';
import { recordDiscard } from '../security/audit.js';
import type { Connection } from './connection.js';
import { deadLetterWill, publishWill } from './wills.js';

/** Does what sessions' clients left to be done. Each part is safe to repeat, also on another node at the same time. */
export class DutyRunner {
  /** The wills under way, by identity. Two sends with one identity must not share a batch that spans partitions. */
  private readonly publishing = new Map<string, Promise<void>>();

  constructor(
    /** The node's own connection. */
    private readonly own: () => Connection | undefined,
    private readonly logger: Logger,
  ) {}

  /** The store asks again for whatever fails here. */
  onAsked(clientId: string): void {
    this.own()
      ?.host.store.sessions.duties(clientId)
      .then((duties) => (duties ? this.perform(clientId, duties) : undefined))
      .catch((error: unknown) => {
        if (!isBrokerTrouble(error)) this.logger.error({ err: error, clientId }, 'A session could not be cleared up');
      });
  }

  /** `actor` is the client, if it is back. A will that finds no room is then dead-lettered, and is otherwise tried again. */
  async perform(clientId: string, duties: SessionDuties, actor?: Access): Promise<void> {
    const own = this.own() as Connection;
    const { store } = own.host;
    const { name, will, memberships } = duties;
    if (memberships) {
      const left = memberships.map((address) => store.sessions.setMembership(address, name, false));
      await Promise.all([this.deleteMailbox(actor ?? own.access, { name, clientId }), ...left]);
    }
    const willRefused = will !== undefined && !(await this.publish(will, clientId, actor !== undefined));
    const done = { name, cleared: memberships !== undefined, willSequence: will?.sequence, willRefused };
    await store.sessions.dutiesDone(clientId, done);
  }

  /** Resolves with whether the will is done with. Otherwise it was refused for now, and needs a new number. */
  private async publish(will: DueWill, clientId: string, isBack: boolean): Promise<boolean> {
    const [own, key] = [this.own() as Connection, `${will.sequence} ${will.producer}`];
    const published = this.publishing.get(key) ?? publishWill(own, will).finally(() => this.publishing.delete(key));
    this.publishing.set(key, published);
    try {
      await published;
    } catch (error) {
      if (hasCode(error, 'STORE_UNAVAILABLE', 'OUTCOME_UNKNOWN') && !isVerdict(error)) throw error;
      // Another node may have had more luck under the same number. Where that cannot be known, the store asks again.
      if (!isBack && isBrokerTrouble(error)) {
        if (hasCode(error, 'OUTCOME_UNKNOWN')) throw error;
        return own.host.store.tookEffect(own.id, will.producer, will.sequence);
      }
      this.logger.warn({ clientId }, `A will was not published: ${messageOf(error)}`);
      if (isBrokerTrouble(error)) await this.deadLetter(will, clientId, messageOf(error));
    }
    return true;
  }

  /** A refusal does not keep the client out, since it may be the consumer that would make room. */
  private async deadLetter(will: DueWill, clientId: string, why: string): Promise<void> {
    try {
      await deadLetterWill(this.own() as Connection, will, why);
    } catch (error) {
      if (!isVerdict(error)) throw error;
      this.logger.error({ clientId }, `A will was dropped, since it could not be dead-lettered: ${messageOf(error)}`);
    }
  }

  private async deleteMailbox(actor: Access, subscription: SubscriptionName): Promise<void> {
    try {
      const address = addressOf({ kind: 'subscription', ...subscription });
      const count = await actor.host.store.admin.delete(address, { ifUnused: false });
      if (count > 0) await recordDiscard(actor, 'delete', subscription, count);
    } catch (error) {
      if (!hasCode(error, 'NOT_FOUND')) throw error;
    }
  }
}
