import { isIP } from 'node:net';
import { createSecureContext, type ConnectionOptions } from 'node:tls';
import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { pemIn, readTextFile, type PemKind } from '#files';
import { deferred, messageOf, PenstockError } from '#model';
import { describeRedis, parseRedisUrl, type RedisUrl } from './redis-url.js';

export type RedisClient = Redis | Cluster;

export interface RedisSettings {
  readonly redisUrl: string;
  readonly redisPassword?: string | undefined;
  readonly sentinelPassword?: string | undefined;
  readonly redisTlsCa?: string | undefined;
  readonly redisTlsCert?: string | undefined;
  readonly redisTlsKey?: string | undefined;
  readonly storeTimeoutMs: number;
}

/**
 * A `caller` fails at once when Redis is away and never resends by itself, since the store repeats
 * its own calls. A `listener` (pub/sub, BullMQ) waits for Redis to come back.
 */
export type RedisRole = 'caller' | 'listener';

function tlsOptions(settings: RedisSettings, { topology, nodes, options }: RedisUrl): ConnectionOptions {
  const { redisTlsCa, redisTlsCert, redisTlsKey } = settings;
  // A managed Redis routes by the server's name, which Node sends only when told to.
  const host = topology === 'standalone' ? nodes[0]?.host : undefined;
  const servername = options.servername ?? (host && !isIP(host) ? host : undefined);
  try {
    const read = (path: string | undefined, kind: PemKind): string | undefined =>
      path ? pemIn(path, readTextFile(path), kind).join('') : undefined;
    const [ca, cert] = [read(redisTlsCa, 'certificate'), read(redisTlsCert, 'certificate')];
    const key = read(redisTlsKey ?? redisTlsCert, 'private key');
    // Unusable files are found here, rather than on each attempt to connect.
    createSecureContext({ ca, cert, key });
    return { ca, cert, key, servername };
  } catch (cause) {
    const problem = `The PEM files of redisTlsCa, redisTlsCert and redisTlsKey cannot be used: ${messageOf(cause)}`;
    throw new PenstockError('CONFIGURATION', problem, { cause });
  }
}

const SLOTS_REFRESH_MS = 5000;
const retryDelayMs = (attempt: number): number => Math.min(attempt * 50, 500);

/** Makes a client that has not connected yet. */
export function createRedis(settings: RedisSettings, role: RedisRole): RedisClient {
  return clientFor(parseRedisUrl(settings.redisUrl), settings, role);
}

function clientFor(url: RedisUrl, settings: RedisSettings, role: RedisRole): RedisClient {
  const { topology, nodes, target, secure, login } = url;
  const tls = secure ? tlsOptions(settings, url) : undefined;
  const caller = role === 'caller';
  const options: RedisOptions = {
    username: login.username,
    password: login.password || settings.redisPassword,
    tls,
    lazyConnect: true,
    connectTimeout: settings.storeTimeoutMs,
    keepAlive: 5000,
    // Otherwise disconnecting a socket that is closed already leaves a timer, which keeps the process alive.
    disconnectTimeout: 0,
    maxRetriesPerRequest: caller ? 0 : null,
    ...(caller && { autoResendUnfulfilledCommands: false, socketTimeout: 2 * settings.storeTimeoutMs }),
  };

  if (topology === 'cluster') {
    return new Cluster(nodes, {
      lazyConnect: true,
      enableOfflineQueue: !caller,
      shardedSubscribers: !caller,
      // It finds a new shard, and frees a listener from a frozen master that has been replaced.
      slotsRefreshInterval: SLOTS_REFRESH_MS,
      clusterRetryStrategy: retryDelayMs,
      // Names stay names, so that certificates can be checked against them.
      dnsLookup: (host, found) => found(null, host),
      redisOptions: options,
    });
  }
  const single: RedisOptions = {
    ...options,
    enableOfflineQueue: !caller,
    retryStrategy: retryDelayMs,
    // A demoted master stays connected, but takes no more writes.
    reconnectOnError: (error) => error.message.includes('READONLY'),
  };
  if (topology === 'unix') return new Redis({ ...single, path: target });
  if (topology === 'standalone') return new Redis({ ...single, ...nodes[0], db: Number(target) });
  return new Redis({
    ...single,
    sentinels: nodes,
    name: target,
    failoverDetector: true,
    sentinelRetryStrategy: retryDelayMs,
    sentinelCommandTimeout: 1000,
    sentinelUsername: url.options.sentinelUsername,
    sentinelPassword: url.options.sentinelPassword ?? settings.sentinelPassword,
    enableTLSForSentinelMode: secure,
    sentinelTLS: tls,
  });
}

/** Resolves with why the client cannot connect, if it cannot. */
async function tryToConnect(client: RedisClient, timeoutMs: number): Promise<string | undefined> {
  let failure: string | undefined;
  client.on('error', (error: Error & { lastNodeError?: Error }) => (failure = messageOf(error.lastNodeError ?? error)));
  const outcome = deferred();
  const timer = setTimeout(outcome.reject, timeoutMs);
  // A cluster client that first asks a member that is down tries again, and then never settles its promise.
  client.once('ready', () => outcome.resolve());
  try {
    await Promise.race([client.connect(), outcome.promise]);
    // A database that cannot be selected is only an event, and the client would go on in database 0.
    if (!failure?.includes('DB index')) return undefined;
  } catch {
    failure ??= 'no answer';
  } finally {
    clearTimeout(timer);
  }
  client.disconnect();
  return failure;
}

/** A cluster client hides why a member refused it, so one member is tried alone. */
async function memberFailure(url: RedisUrl, settings: RedisSettings): Promise<string | undefined> {
  const member = clientFor({ ...url, topology: 'standalone' }, settings, 'caller');
  return tryToConnect(member, settings.storeTimeoutMs).finally(() => member.disconnect());
}

function remedyFor(failure: string, secure: boolean): string {
  if (/self.signed|unable to (?:verify|get)/.test(failure)) {
    return "PENSTOCK_REDIS_TLS_CA must name a PEM file that holds the certificate of Redis's authority";
  }
  if (!/ECONNRESET|EPIPE|no answer|certificate required/.test(failure))
    return 'Start it, or correct PENSTOCK_REDIS_URL';
  return secure
    ? 'If it asks for a client certificate, set PENSTOCK_REDIS_TLS_CERT and PENSTOCK_REDIS_TLS_KEY'
    : 'If it expects TLS, start the URL with rediss://';
}

/** Connects for the first time, or says why it cannot. */
export async function connectRedis(client: RedisClient, settings: RedisSettings): Promise<void> {
  let failure = await tryToConnect(client, settings.storeTimeoutMs);
  if (failure === undefined) return;
  const url = parseRedisUrl(settings.redisUrl);
  if (url.topology === 'cluster') failure = (await memberFailure(url, settings)) ?? failure;
  throw new PenstockError(
    'STORE_UNAVAILABLE',
    `Cannot use Redis at ${describeRedis(settings.redisUrl)}: ${failure.replace(/[.\s]+$/, '')}. ` +
      remedyFor(failure, url.secure),
  );
}

/** The servers that are known to hold data: the one master, or every member of a cluster. */
export function serversOf(client: RedisClient): Redis[] {
  return client instanceof Cluster ? client.nodes() : [client];
}

/** Runs `use` on a new connection that has the options of `server`, but for those given. */
export async function visit<Result>(
  server: Redis,
  options: RedisOptions,
  use: (visited: Redis) => Promise<Result>,
): Promise<Result> {
  let cause: unknown;
  const visited = server.duplicate({ ...options, enableOfflineQueue: true, retryStrategy: null });
  visited.on('error', (error) => (cause = error));
  return use(visited)
    .catch((error: unknown) => Promise.reject(cause ?? error))
    .finally(() => visited.disconnect());
}
