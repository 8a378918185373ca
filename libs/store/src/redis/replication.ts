import type { Redis } from 'ioredis';
import { ignore } from '#model';
import type { Logger } from '../contract/listener.js';
import { Roster } from './roster.js';
import type { Sample } from './sampler.js';
import { serverInfo } from './server-info.js';
import type { Witness } from './witness.js';

export type MinReplicas = number | 'all';

/** WAIT holds up the socket, so it is short where too few replicas answer for it to succeed. */
const WAIT_MS = { hopeful: 1000, hopeless: 50 };
const REVIEW_MS = { routine: 5000, excusing: 500, urgent: 200 };
/** An excuse this old, as after a pause of the node, is renewed before it is used: a failover may have come since. */
const EXCUSE_MS = 3000;
/** Where no call was confirmed for this long, as in a scheduler, a replica may have come and been cut off unseen. */
const UNSEEN_MS = 3000;

/** The master has the write, and a replica may not. */
export class Unconfirmed extends Error {}

/** Waits until the replicas of one server have what was written on its socket. */
export class Replication {
  private roster = new Roster('');
  private observed: Sample | undefined;
  private review: Promise<void> | undefined;
  private reviewedAt = -Infinity;
  private hasLookedAway = false;
  private reported = '';

  constructor(
    private readonly server: Redis,
    private readonly minReplicas: MinReplicas,
    private readonly witness: Witness,
    private readonly logger: Logger,
  ) {}

  get behind(): string[] {
    return this.roster.behind;
  }

  /** Whether calls are followed by `confirm`. */
  get active(): boolean {
    return this.minReplicas === 'all' ? this.roster.replicated || !this.roster.informed : this.minReplicas > 0;
  }

  /** Takes in a sample. Where it returns a promise, no call may be confirmed before that resolves. */
  prepare(sample: Sample): Promise<void> | undefined {
    if (this.minReplicas !== 'all') return undefined;
    const runId = sample.info['run_id'] ?? '';
    if (runId !== this.roster.runId) this.roster = new Roster(runId);
    if (sample !== this.observed) this.roster.observe(sample.info, sample.askedAt);
    this.hasLookedAway ||= sample.askedAt - (this.observed ?? sample).askedAt > UNSEEN_MS;
    this.observed = sample;
    const outdated = this.roster.excusesAny && performance.now() - this.reviewedAt > EXCUSE_MS;
    return this.roster.informed && !outdated && !this.hasLookedAway ? undefined : this.askWitness();
  }

  /** Must be called in the same tick as the write, so that both go out on one socket. */
  async confirm(): Promise<void> {
    const { server, roster, minReplicas } = this;
    if (minReplicas !== 'all') {
      const reached = await server.wait(minReplicas, WAIT_MS.hopeful);
      if (reached >= minReplicas) return;
      throw new Unconfirmed(`${reached} of the ${minReplicas} replicas that minReplicas asks for answer`);
    }
    const waitMs = roster.answering < roster.required ? WAIT_MS.hopeless : WAIT_MS.hopeful;
    const [reached, info] = await Promise.all([
      server.wait(roster.required, waitMs),
      serverInfo(server, 'replication'),
    ]);
    roster.observe(info, performance.now());
    const short = reached < roster.required;
    this.reviewAfter(
      REVIEW_MS[short || roster.newcomers.size > 0 ? 'urgent' : roster.excusesAny ? 'excusing' : 'routine'],
    );
    this.report();
    if (info['role'] === 'slave') throw new Unconfirmed('it is no longer the master');
    if (!roster.informed) throw new Unconfirmed('its replicas are not known yet');
    if (!short) return;
    throw new Unconfirmed(
      roster.holdup ?? `${reached} of the ${roster.required} replicas that could be promoted answer`,
    );
  }

  private reviewAfter(ageMs: number): void {
    if (performance.now() - this.reviewedAt > ageMs) this.askWitness().catch(ignore);
  }

  private askWitness(): Promise<void> {
    return (this.review ??= this.hear(this.roster).finally(() => {
      [this.review, this.reviewedAt, this.hasLookedAway] = [undefined, performance.now(), false];
    }));
  }

  private async hear(roster: Roster): Promise<void> {
    const [askedAt, socket, newcomers] = [performance.now(), this.server.stream, [...roster.newcomers]];
    const testimony = await this.witness(roster.runId, newcomers);
    for (const address of newcomers) roster.newcomers.delete(address);
    roster.hear(testimony, askedAt);
    // Closing the socket makes the client look for the master again.
    if (testimony.standing === 'replaced' && roster === this.roster) socket.destroy();
  }

  private report(): void {
    const behind = this.behind.join(', ');
    if (behind === this.reported) return;
    this.reported = behind;
    if (!behind) this.logger.info({}, 'Confirms wait for every replica of Redis again');
    else this.logger.warn({}, `Confirms do not wait for ${behind}. Do not fail over until it has caught up`);
  }
}
