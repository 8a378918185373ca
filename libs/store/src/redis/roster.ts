import { linksIn, type Fields, type Link } from './server-info.js';
import type { Testimony } from './witness.js';

/** How long a replica that no witness knows is waited for, so that a failover to it can show. */
export const DEPARTURE_MS = 3000;

/** How long a replica that takes a full copy is waited for. A large copy takes minutes. */
export const FULL_COPY_MS = 10_000;

/**
 * Which replicas of one master process must have a write: those that the witness could promote, and those that
 * have been seen to follow. WAIT counts replicas and does not name them, so one that is excused and answers again
 * must count at once, or it would stand in for another.
 */
export class Roster {
  /** Whether the witness has been heard. Nothing is confirmed before that. */
  informed = false;
  /** How many replicas answer the master. */
  answering = 0;
  /** See `Testimony`. */
  holdup: string | undefined;
  /** The followers that the witness has not been told of. */
  readonly newcomers = new Set<string>();

  private links: readonly Link[] = [];
  private candidates: readonly string[] = [];
  private readonly excused = new Set<string>();
  /** When each replica that has followed the master last answered it. */
  private readonly followers = new Map<string, number>();
  private readonly copyingSince = new Map<string, number>();

  constructor(readonly runId: string) {}

  get required(): number {
    return Math.max(this.followers.size, this.candidates.length - this.excused.size);
  }

  /** Whether the master has any replica, in whatever state. */
  get replicated(): boolean {
    return this.links.length + this.candidates.length + this.followers.size > 0;
  }

  /** The replicas that are not waited for, though they could be promoted. */
  get behind(): string[] {
    const known = (address: string): boolean => this.followers.has(address) || this.candidates.includes(address);
    return [...this.excused, ...this.links.map(({ address }) => address).filter((address) => !known(address))];
  }

  get excusesAny(): boolean {
    return this.excused.size > 0;
  }

  /** Takes in the master's own INFO. */
  observe(info: Fields, now: number): void {
    this.links = linksIn(info);
    this.answering = this.links.filter(({ answering }) => answering).length;
    for (const { address, answering, copying } of this.links) {
      if (copying && !this.copyingSince.has(address)) this.copyingSince.set(address, now);
      if (!answering) continue;
      if (!this.followers.has(address)) this.newcomers.add(address);
      this.followers.set(address, now);
      this.excused.delete(address);
    }
    for (const address of this.copyingSince.keys()) {
      if (!this.links.some((link) => link.copying && link.address === address)) this.copyingSince.delete(address);
    }
    // Behind address translation, the master and the witness know one replica by different addresses.
    if (this.answering >= this.candidates.length) this.excused.clear();
  }

  /** Takes in what the witness said when asked at `askedAt`. Only a server that is surely the master excuses anyone. */
  hear({ standing, replicas, holdup }: Testimony, askedAt: number): void {
    const named = replicas.map(({ address }) => address);
    [this.informed, this.holdup] = [true, holdup];
    if (standing !== 'master') {
      if (standing !== 'unsure') this.excused.clear();
      if (named.length > this.candidates.length) this.setCandidates(named);
      return;
    }
    this.setCandidates(named);
    for (const { address, down } of replicas) {
      const copiesLong = askedAt - (this.copyingSince.get(address) ?? askedAt) > FULL_COPY_MS;
      if (!this.answers(address) && (down || copiesLong)) this.excused.add(address);
    }
    for (const [address, answeredAt] of this.followers) {
      const departed = !this.answers(address) && !named.includes(address) && askedAt - answeredAt > DEPARTURE_MS;
      if (departed || this.excused.has(address)) this.followers.delete(address);
    }
  }

  private answers(address: string): boolean {
    return this.links.some((link) => link.answering && link.address === address);
  }

  private setCandidates(addresses: readonly string[]): void {
    this.candidates = addresses;
    for (const address of this.excused) if (!addresses.includes(address)) this.excused.delete(address);
  }
}
