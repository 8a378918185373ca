import { createHmac, randomBytes } from 'node:crypto';
import { hasCode, ignore, PenstockError } from '#model';
import { WindowCounter } from './window-counter.js';
import { matchesHash, UNMATCHABLE_HASH } from './passwords.js';
import { isSignedWith } from './resume-tokens.js';
import { SlowLogins, tooManyFailures } from './slow-logins.js';

/** Many clients may share an address, so it may fail more often than one user at that address. */
export const USERS_PER_ADDRESS = 10;
const MOST_WAITING = 1000;
const MOST_REFUTED = 10_000;

export interface PasswordAttempt {
  readonly username: string;
  readonly password: string;
  readonly address: string;
  /** The socket, where one carries many logins, as in HTTP. */
  readonly socket?: object | undefined;
  readonly resumeToken?: string | undefined;
}

export interface StoredHashes {
  hashOf(username: string): string | undefined;
  catchUp(): Promise<void>;
}

interface Attempt extends PasswordAttempt {
  /** Of the name and password, under this process's secret, so that no password stays in memory. */
  readonly digest: string;
  /** Stands for the user at the address. */
  readonly key: string;
  /** Whether its resume token shows that it has given this user's password before. */
  readonly returning: boolean;
}

/** The stored hash, if the password matches it. */
type Verdict = Promise<string | undefined>;

interface HashingLine {
  length: number;
  last: Promise<unknown>;
}

/** Hashes each password once, in turn, and slows those who keep guessing. */
export class PasswordChecker {
  private readonly failuresByAddress: WindowCounter;
  private readonly failuresByUser: WindowCounter;
  private readonly slowLogins: SlowLogins;
  private readonly secret = randomBytes(32);
  /** By user. */
  private readonly proven = new Map<string, { digest: string; hash: string }>();
  /** By digest, the hash that it did not match. Oldest first. */
  private readonly refuted = new Map<string, string | undefined>();
  /** The key and digest of each socket's last login, if that held. */
  private readonly provenOn = new WeakMap<object, string>();
  private readonly waiting = new Map<string, Verdict>();
  private readonly newcomers: HashingLine = { length: 0, last: Promise.resolve() };
  private readonly returners: HashingLine = { length: 0, last: Promise.resolve() };

  constructor(
    maxFailures: number,
    private readonly stored: StoredHashes,
    pauseMs = 1000,
  ) {
    this.failuresByUser = new WindowCounter(maxFailures);
    this.failuresByAddress = new WindowCounter(maxFailures * USERS_PER_ADDRESS);
    this.slowLogins = new SlowLogins(pauseMs);
  }

  async check(given: PasswordAttempt): Verdict {
    const { username, socket } = given;
    const attempt = this.attemptOf(given);
    const id = attempt.key + attempt.digest;
    if (socket && this.provenOn.get(socket) === id && this.isProven(attempt)) return this.stored.hashOf(username);
    // A proxy may put a guesser on a socket that another client has proved.
    if (socket) this.provenOn.delete(socket);
    let verdict = this.waiting.get(id);
    if (!verdict) this.waiting.set(id, (verdict = this.decide(attempt).finally(() => this.waiting.delete(id))));
    const hash = await verdict;
    if (socket && hash) this.provenOn.set(socket, id);
    return hash;
  }

  /** A user's returning clients count as one more address, so only a stolen token could slow them. */
  private attemptOf(given: PasswordAttempt): Attempt {
    const { username, password, resumeToken } = given;
    const returning = !!resumeToken && isSignedWith(resumeToken, this.stored.hashOf(username) ?? UNMATCHABLE_HASH);
    const address = returning ? this.digestOf(username) : given.address;
    return {
      ...given,
      address,
      returning,
      digest: this.digestOf(username, password),
      key: this.digestOf(address, username),
    };
  }

  private async decide(attempt: Attempt): Verdict {
    const { username, digest, key } = attempt;
    // A client that repeats an outdated password is not guessing, and slows nobody.
    if (this.refuted.has(digest)) {
      await this.stored.catchUp();
      if (this.refuted.get(digest) === this.stored.hashOf(username)) return undefined;
    }
    // A remembered password waits its turn too, or a quick answer would let it be guessed at full speed.
    if (this.failuresByUser.isAtLimit(key)) return this.slowLogins.run(key, () => this.recallOrHash(attempt));
    if (this.isProven(attempt)) return this.stored.hashOf(username);

    // It counts as failed until it succeeds, so guesses made all at once gain nothing.
    const acquit = this.failuresByUser.count(key);
    try {
      const hash = await this.recallOrHash(attempt);
      if (hash) acquit();
      return hash;
    } catch (error) {
      // An outage of Redis is no failed login.
      if (!hasCode(error, 'RATE_LIMITED')) acquit();
      throw error;
    }
  }

  private async recallOrHash(attempt: Attempt): Verdict {
    const { username, address } = attempt;
    if (this.isProven(attempt)) return this.stored.hashOf(username);
    if (this.failuresByAddress.isAtLimit(address)) {
      return this.slowLogins.run(address, () => this.inTurn(attempt, () => this.hash(attempt)));
    }
    return this.inTurn(attempt, () =>
      this.failuresByAddress.isAtLimit(address) ? Promise.reject(tooManyFailures()) : this.hash(attempt),
    );
  }

  private inTurn({ returning }: Attempt, work: () => Verdict): Verdict {
    const line = returning ? this.returners : this.newcomers;
    if (line.length >= MOST_WAITING) {
      throw new PenstockError('RATE_LIMITED', 'Too many logins are waiting; try again shortly');
    }
    line.length++;
    const verdict = line.last.then(work);
    line.last = verdict.catch(ignore).then(() => line.length--);
    return verdict;
  }

  private async hash(attempt: Attempt): Verdict {
    const { username, password, address, digest } = attempt;
    await this.stored.catchUp();
    const hash = this.stored.hashOf(username);
    if (this.isProven(attempt)) return hash;
    this.refuted.delete(digest);
    if ((await matchesHash(password, hash ?? UNMATCHABLE_HASH)) && hash) {
      this.proven.set(username, { digest, hash });
      return hash;
    }
    this.refuted.set(digest, hash);
    const [oldest = ''] = this.refuted.keys();
    if (this.refuted.size > MOST_REFUTED) this.refuted.delete(oldest);
    this.failuresByAddress.count(address);
    return undefined;
  }

  private isProven({ username, digest }: Attempt): boolean {
    const proven = this.proven.get(username);
    return proven?.digest === digest && proven.hash === this.stored.hashOf(username);
  }

  private digestOf(...parts: string[]): string {
    return createHmac('sha256', this.secret).update(JSON.stringify(parts)).digest('base64');
  }
}
