import { hasCode, PenstockError, quoted } from '#model';
import { DEFAULT_VHOST, type Logger } from '#store';
import type { ClientCertificate } from '../contracts/types.js';
import type { VirtualHost } from '../host/virtual-host.js';
import { isLoopback } from './addresses.js';
import { UNRESTRICTED, type Identity, type Login, type LoginRequest, type Peer } from './identity.js';
import { PasswordChecker, USERS_PER_ADDRESS, type PasswordAttempt } from './password-checker.js';
import { matchesHash } from './passwords.js';
import { signedResumeToken } from './resume-tokens.js';
import { fixedKeys, PublishedKeys } from './signing-keys.js';
import { verifyToken, type TokenSettings, type VerifiedToken } from './tokens.js';
import { TOKEN_USER, Users } from './users.js';
import { WindowCounter } from './window-counter.js';

export interface SecuritySettings {
  /** The address that the node listens on. */
  readonly host: string;
  readonly allowAnonymous: boolean;
  readonly maxFailedLogins: number;
  readonly administrator: { readonly name: string; readonly password: string } | undefined;
  readonly tokens: TokenSettings | undefined;
}

export const ANONYMOUS: Identity = {
  user: undefined,
  groups: ['anonymous'],
  vhosts: [DEFAULT_VHOST],
  rights: [],
  clientIds: [],
};

const EXPIRY_CHECK_MS = 1000;
const CARRIED_OVER = { bytes: 64 * 1024 * 1024, withinMs: 3_600_000 };

type Proof = Pick<Login, 'user' | 'identity' | 'newResumeToken' | 'expires'>;

/** Who a client is, for as long as it stays. */
export class Security {
  readonly users: Users;
  /** By user, the bytes that plain subscribers have handed back beyond what their sockets were sent. */
  readonly carriedOver = new WindowCounter(CARRIED_OVER.bytes, CARRIED_OVER.withinMs);
  private readonly passwords: PasswordChecker;
  private readonly verifyToken: ((token: string) => Promise<VerifiedToken>) | undefined;
  /** By address, so that a stranger cannot fill the log. */
  private readonly loggedFailures: WindowCounter;
  /** Each checks again what one client has open. */
  private readonly reviews = new Set<() => void>();
  private readonly expiringReviews = new Set<() => void>();

  constructor(
    private readonly settings: SecuritySettings,
    /** The default virtual host. */
    readonly home: () => Promise<VirtualHost>,
    readonly logger: Logger,
  ) {
    const users = (this.users = new Users(home, settings.tokens !== undefined));
    const hashOf = (name: string): string | undefined => users.find(name)?.passwordHash;
    this.passwords = new PasswordChecker(settings.maxFailedLogins, { hashOf, catchUp: () => users.catchUp() });
    this.loggedFailures = new WindowCounter(settings.maxFailedLogins * USERS_PER_ADDRESS);
    setInterval(() => this.expiringReviews.forEach((run) => run()), EXPIRY_CHECK_MS).unref();
    const { tokens } = settings;
    if (!tokens) return;
    const keys = tokens.keys instanceof URL ? new PublishedKeys(tokens.keys, logger) : fixedKeys(tokens.keys);
    this.verifyToken = (token) => verifyToken(token, keys, tokens);
  }

  /** Whether there is, or ever was, a way to log in. Until then, no policy applies. */
  get enforced(): boolean {
    return this.users.everExisted || this.settings.administrator !== undefined || this.settings.tokens !== undefined;
  }

  /** Refuses to open an unprotected broker to a network. */
  checkExposure(): void {
    const { host, allowAnonymous } = this.settings;
    if (this.enforced || allowAnonymous || isLoopback(host)) return;
    throw new PenstockError(
      'CONFIGURATION',
      `With no users, anyone who can reach ${host} could read and delete every message. Set PENSTOCK_ADMIN_PASSWORD ` +
        'or PENSTOCK_ADMIN_PASSWORD_FILE, or allow that with PENSTOCK_ALLOW_ANONYMOUS=true',
    );
  }

  /** Makes the first administrator. Resolves with the name, if it did. */
  async addAdministrator(): Promise<string | undefined> {
    const { administrator } = this.settings;
    if (!administrator) return undefined;
    const { name, password } = administrator;
    if (await this.users.addAdministrator(name, password)) {
      this.logger.info({ user: name }, 'Made the first administrator');
      return name;
    }
    const stored = this.users.find(name);
    if (!stored || (await matchesHash(password, stored.passwordHash))) return undefined;
    this.logger.warn(
      { user: name },
      'PENSTOCK_ADMIN_PASSWORD differs from the stored password, which stays in force. ' +
        `To change that, log in with the stored one and run: penstock user password ${name}`,
    );
    return undefined;
  }

  async logIn(request: LoginRequest): Promise<Login> {
    const { credentials, certificate, protocol, address } = request;
    const peer = { protocol, address };
    try {
      const login = { ...peer, ...(await this.prove(request)) };
      login.identity();
      return login;
    } catch (error) {
      const tried = credentials ?? certificate;
      if (tried && hasCode(error, 'UNAUTHENTICATED') && !this.loggedFailures.isAtLimit(address ?? '')) {
        this.loggedFailures.count(address ?? '');
        // A name that is nobody's may be a password in the wrong field.
        const user = 'username' in tried ? this.users.find(tried.username)?.user : undefined;
        this.logger.warn(
          { user, client: address, protocol, reason: 'username' in tried ? undefined : error.message },
          'A login failed',
        );
      }
      throw error;
    }
  }

  /** Calls `review` whenever what the login may do could have changed, until the result is called. */
  watch(login: Login, review: () => void): () => void {
    this.reviews.add(review);
    if (login.expires) this.expiringReviews.add(review);
    return () => {
      this.reviews.delete(review);
      this.expiringReviews.delete(review);
    };
  }

  review(): void {
    for (const review of this.reviews) review();
  }

  private async prove(request: LoginRequest): Promise<Proof> {
    const { credentials, address = '', socket, resumeToken } = request;
    if (!credentials && request.certificate && this.enforced) return this.byCertificate(request.certificate);
    if (!credentials || !this.enforced) return this.anonymous(request);
    if ('token' in credentials) return this.byToken(credentials.token);
    const { username, password } = credentials;
    if (username === TOKEN_USER) return this.byToken(password);
    return this.byPassword({ username, password, address, socket, resumeToken });
  }

  private anonymous({ address }: Peer): Proof {
    const { allowAnonymous, host } = this.settings;
    const admittedWhileOpen = allowAnonymous || (isLoopback(host) && isLoopback(address ?? host));
    const identity = (): Identity => {
      if (!this.enforced && admittedWhileOpen) return UNRESTRICTED;
      if (allowAnonymous) return ANONYMOUS;
      throw this.refusal('This broker needs a user name and password, or a token');
    };
    return { user: undefined, identity };
  }

  private refusal(message: string): PenstockError {
    const lost = this.users.everExisted && !this.users.exist && !this.settings.tokens;
    const remedy = '. Redis has lost the users; restore it, or start a node with PENSTOCK_ADMIN_PASSWORD';
    return new PenstockError('UNAUTHENTICATED', lost ? message + remedy : message);
  }

  private async byPassword(attempt: PasswordAttempt): Promise<Proof> {
    const { username } = attempt;
    const hash = await this.passwords.check(attempt);
    if (!hash) throw this.refusal('The user name or password is wrong');
    const identity = (): Identity => {
      const user = this.users.find(username);
      if (user?.passwordHash === hash) return user;
      throw new PenstockError('UNAUTHENTICATED', `The user ${quoted(username)} was removed, or has a new password`);
    };
    return { user: username, identity, newResumeToken: () => signedResumeToken(hash) };
  }

  private async byCertificate(certificate: ClientCertificate): Promise<Proof> {
    const refusal = (why: string): PenstockError => this.refusal(`The client certificate is refused: ${why}`);
    if ('problem' in certificate) throw refusal(certificate.problem);
    const { user, expiresAt } = certificate;
    if (!this.users.find(user)) await this.users.catchUp();
    const identity = (): Identity => {
      const stored = this.users.find(user);
      if (stored && Date.now() < expiresAt) return stored;
      throw refusal(stored ? 'it has expired' : `there is no user ${quoted(user)}`);
    };
    return { user, identity, expires: true };
  }

  /** A signature cannot be guessed, so tokens that fail slow nobody. */
  private async byToken(token: string): Promise<Proof> {
    if (!this.verifyToken) throw new PenstockError('UNAUTHENTICATED', 'This broker is not set up to accept tokens');
    const verified = await this.verifyToken(token);
    const { user = '' } = verified.identity;
    const identity = (): Identity => {
      // Policies, subscriptions and leases go by name, so the token would gain those of the stored user.
      if (this.users.find(user)) {
        throw new PenstockError(
          'UNAUTHENTICATED',
          `The token is refused: ${quoted(user)} is a stored user, who logs in with a password. Remove one of the two`,
        );
      }
      if (Date.now() < verified.expiresAt) return verified.identity;
      throw new PenstockError('TOKEN_EXPIRED', 'The token has expired; connect again with a new one');
    };
    return { user, identity, expires: true };
  }
}
