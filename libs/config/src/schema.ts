import { hostname } from 'node:os';
import { z } from 'zod';

const MIB = 1024 * 1024;

// Flags and variables are text, and a YAML file has types; each of these takes both.
const whole = (least: number, most = Number.MAX_SAFE_INTEGER): z.ZodType<number> =>
  z.preprocess(
    (value) => (typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value),
    z.int().min(least).max(most),
  );
const yesOrNo = z.union([z.boolean(), z.stringbool()], 'expected true or false');
const list = z.preprocess(
  (value) => (typeof value === 'string' ? value.split(',').flatMap((item) => item.trim() || []) : value),
  z.array(z.string()),
);
const port = whole(0, 65535);

/** Every setting. Flags, variables, the file's keys and the reference page all come from here. */
export const settingsSchema = z.strictObject({
  redisUrl: z.string().optional().describe('The Redis to use; without one, `up` starts its own'),
  redisPassword: z.string().optional().describe("Redis's password, with no escapes, unless the URL has one"),
  sentinelPassword: z.string().optional().describe("The sentinels' password, with no escapes, unless the URL has one"),
  redisPrefix: z
    .string()
    .regex(/^[^{}\s]+$/, 'expected no braces or spaces')
    .default('penstock')
    .describe('The start of every Redis key'),
  redisTlsCa: z.string().optional().describe('A PEM file of the authorities that `rediss://` trusts'),
  redisTlsCert: z.string().optional().describe('A PEM file of the certificate to show a Redis that asks for one'),
  redisTlsKey: z.string().optional().describe("A PEM file of that certificate's key, unless it is in the same file"),
  dataDir: z.string().default('./data').describe('Where the Redis that `up` starts keeps its data'),
  redisMaxMemoryBytes: whole(8 * MIB)
    .optional()
    .describe("That Redis's `maxmemory`; half of the memory unless set"),
  coldStoreUrl: z
    .string()
    .optional()
    .describe(
      'Where backlogs go from Redis: `file:///DIR` or `s3://BUCKET/PREFIX`. With its own Redis, `up` uses `cold` in `dataDir`',
    ),
  coldStoreMinFreeBytes: whole(0)
    .optional()
    .describe("What a directory's disk must keep free; a tenth of it, up to 4 GiB, unless set"),
  coldGraceMs: whole(0).default(900_000).describe('How long the cold store keeps a segment that is no longer needed'),
  requireFsync: yesOrNo.default(true).describe('Refuse a Redis that does not show `appendfsync always`'),
  allowEviction: yesOrNo.default(false).describe('Accept a Redis whose `maxmemory-policy` is not `noeviction`'),
  minReplicas: z
    .union([z.literal('all'), whole(0)], 'expected "all" or a whole number')
    .default('all')
    .describe('Replicas that must have a write before it is confirmed: `all` that could be promoted, or a number'),
  forgetReplicaAfterMs: whole(0)
    .optional()
    .describe('Behind one address, how long confirms wait for a replica that has gone missing; without end unless set'),
  storeTimeoutMs: whole(100).default(5000).describe('How long a caller waits for Redis before it gets an error'),

  host: z.string().default('127.0.0.1').describe('The address to listen on'),
  httpPort: port.default(7616).describe('The port for REST and WebSocket; 0 picks a free one'),
  stompPort: port.default(61613).describe('The port for STOMP; 0 picks a free one'),
  amqpPort: port.default(5672).describe('The port for AMQP 1.0; 0 picks a free one'),
  mqttPort: port.optional().describe('The port for MQTT, usually 1883; without one it is served only over WebSocket'),
  schedulerPort: whole(1, 65535).optional().describe('A port on which a scheduler answers /livez and /readyz'),
  allowedOrigins: list.default([]).describe('Origins of other web pages that may use the broker, or `*`'),
  allowedHosts: list.default([]).describe('Host names, beside localhost, that lead to a broker on loopback'),
  nodeName: z.string().default(`${hostname()}:${process.pid}`).describe("This node's name in reports"),
  logLevel: z
    .enum(['debug', 'info', 'warn', 'error', 'silent'])
    .default('info')
    .describe('The least severe level logged'),

  adminUser: z.string().default('admin').describe("The first administrator's name"),
  adminPassword: z.string().optional().describe('Makes the first administrator, unless a user has that name'),
  adminPasswordFile: z.string().optional().describe('A file that holds that password'),
  allowAnonymous: yesOrNo.default(false).describe('Admit clients with no credentials, from any address'),
  jwtKeysUrl: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe('The JWKS that checks bearer tokens'),
  jwtKeyFile: z.string().optional().describe('One or more PEM public keys that check bearer tokens, instead of a JWKS'),
  jwtIssuer: z.string().optional().describe('The `iss` that a token must have'),
  jwtAudience: z.string().optional().describe('The `aud` that a token must have'),
  jwtUserClaim: z.string().default('sub').describe("The claim with a token's user name"),
  jwtGroupsClaim: z.string().default('groups').describe("The claim with a token's groups"),
  tlsCertFile: z.string().optional().describe('A PEM certificate chain, which turns on TLS for every listener'),
  tlsKeyFile: z.string().optional().describe("That certificate's PEM private key"),
  tlsClientCaFile: z.string().optional().describe('The PEM authorities whose client certificates log a user in'),
  trustedProxies: list.default([]).describe("Addresses or networks of load balancers that may give a client's address"),
  proxyProtocol: yesOrNo
    .default(false)
    .describe('Trusted proxies start STOMP, AMQP and MQTT sockets with a PROXY header'),

  maxFailedLogins: whole(1)
    .default(10)
    .describe('Wrong passwords in a minute, for one user and address, before logins there are slowed'),
  loginTimeoutMs: whole(100).default(10_000).describe('How long a new socket has to log in, and an upload may stall'),
  maxPendingLogins: whole(1)
    .default(5000)
    .describe('Sockets on one port that have not logged in; the oldest is dropped'),
  maxLoginBytes: whole(1024).default(65_536).describe('What a socket may send before it has logged in'),
  maxConnections: whole(1).default(50_000).describe('Connections to one node, with the REST calls that run there'),
  maxSessions: whole(1).default(2048).describe('AMQP sessions, or open transactions, on one connection'),
  maxConsumers: whole(1).default(10_000).describe('Consumers on one connection'),
  maxDestinations: whole(1)
    .default(100_000)
    .describe('Queues, subscriptions and temporary destinations in a virtual host'),
  partitions: whole(1, 256)
    .optional()
    .describe('Partitions of a new virtual host; 4 for each master of a Redis Cluster, and otherwise 1'),
  maxRetainedBytes: whole(0)
    .default(256 * MIB)
    .describe('Bytes of retained values in each partition of a virtual host'),
  maxProperties: whole(1).default(1000).describe('Properties of one message'),

  nodeLeaseMs: whole(500).default(10_000).describe('How long a silent node keeps what it holds'),
  heartbeatMs: whole(50)
    .default(10_000)
    .describe('The time between heartbeats; three missed ones end a connection, or six on AMQP'),
  stompHeartbeatFloorMs: whole(10).default(500).describe('The shortest heart-beat interval agreed with a STOMP client'),
  stompHeartbeatGrace: whole(2).default(3).describe('Missed heart-beats that end a STOMP connection'),
  drainTimeoutMs: whole(0).default(8000).describe('How long a stopping node waits for its clients to move'),
  groupPatienceMs: whole(0, 3_600_000)
    .default(2000)
    .describe('How long a message group waits for a STOMP or AMQP client that may be collecting a batch'),
  ackTimeoutMs: whole(100).default(1_800_000).describe('How long a consumer may hold a message unacknowledged'),
  restLeaseMs: whole(100).default(30_000).describe('How long a REST lease lasts'),
  duplicateWindowMs: whole(1000).default(300_000).describe('How long a repeated send is recognised'),

  maxMessageBytes: whole(1, 256 * MIB)
    .default(16 * MIB)
    .describe('The largest message body'),
  maxTransactionMessages: whole(1, 50_000).default(10_000).describe('Sends and acknowledgements in one transaction'),
  maxTransactionBytes: whole(1, 512 * MIB)
    .default(64 * MIB)
    .describe('Bytes sent in one transaction'),
  maxTransactionWeight: whole(1)
    .default(25_000)
    .describe("The work that one transaction's sends give Redis, in units of about 5 µs"),
  subscriberBufferBytes: whole(1)
    .default(64 * MIB)
    .describe('How far a plain subscriber may fall behind'),

  autoCreate: yesOrNo.default(true).describe('Make queues and topics on first use'),
  dispatch: z
    .enum(['least-loaded', 'round-robin', 'random'])
    .default('least-loaded')
    .describe('Which consumer is next'),
  maxMailboxDepth: whole(0).default(0).describe('Messages in one queue or subscription; 0 for no limit'),
  maxMailboxBytes: whole(1)
    .default(1024 * MIB)
    .describe('Bytes in one queue or subscription. With a cold store the default is 1 TiB'),
  maxMailboxMemoryBytes: whole(16 * MIB)
    .default(1024 * MIB)
    .describe('With a cold store, how many of those may be in Redis'),
  overflow: z.enum(['reject', 'discard-oldest']).default('reject').describe('What a full queue or subscription does'),
  immediateRetries: whole(0).default(3).describe('Retries of a failed message before it backs off'),
  retryDelayMs: whole(0).default(1000).describe('The first backoff, which then doubles'),
  maxRetryDelayMs: whole(0).default(300_000).describe('The longest backoff'),
  maxAttempts: whole(1).default(20).describe('Failed attempts before a message is dead-lettered'),
});

export type SettingName = keyof z.output<typeof settingsSchema>;
export type Settings = z.output<typeof settingsSchema> & {
  /** Those that a flag, a variable or the file gave. */
  readonly stated: readonly SettingName[];
};

export const SETTING_NAMES = Object.keys(settingsSchema.shape) as SettingName[];

export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
}

export function variableOf(name: string): string {
  return `PENSTOCK_${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
}

/** The default as people read it, if there is one. */
export function defaultOf(name: SettingName): string | undefined {
  if (name === 'nodeName') return 'hostname:pid';
  return String(settingsSchema.shape[name].parse(undefined) ?? '') || undefined;
}
