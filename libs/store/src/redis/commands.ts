const words = (text: string): string[] => text.trim().split(/\s+/);

/** What nodes and schedulers send outside the script, on the keys and channels of a virtual host. */
export const OWN_COMMANDS = words('EVAL EVALSHA MULTI EXEC MSET MGET GETRANGE DEL WAIT INFO SSUBSCRIBE SUNSUBSCRIBE');

/** What they send on the set of virtual hosts, the cold store's keys and the record of replicas. */
export const DIRECTORY_COMMANDS = words('SADD SMEMBERS GET SET EXISTS HGETALL HSET HDEL');

/** What they send only to a cluster. */
export const CLUSTER_COMMANDS = words('CLUSTER|INFO CLUSTER|NODES CLUSTER|SLOTS EXISTS');

/** What BullMQ runs for a queue, a worker and a job scheduler, in its scripts and beside them. */
export const SCHEDULER_COMMANDS = words(`
  BZPOPMIN DEL EXISTS GET HDEL HEXISTS HGET HGETALL HINCRBY HMGET HMSET HSET INCR LLEN LPUSH LRANGE LREM LTRIM
  PERSIST PEXPIRE PTTL RPOPLPUSH SADD SCARD SET SMEMBERS SREM XADD XTRIM ZADD ZCARD ZPOPMIN ZRANGE
  ZRANGEBYSCORE ZREM ZREMRANGEBYRANK ZREMRANGEBYSCORE ZREVRANGE ZREVRANGEBYSCORE ZSCORE
`);

/** Commands whose rights are granted by subcommand. */
const CONTAINERS = new Set(['XGROUP', 'PUBSUB', 'XINFO', 'MEMORY', 'OBJECT']);

/** The commands that Lua source gives to `call` or `call_over`, with a subcommand after "|". */
export function commandsIn(lua: string): string[] {
  const calls = lua.matchAll(/\bcall(?:_over)?\(\s*\{?([^,)]*)(?:,\s*'([A-Z]+)')?/g);
  const commands = [...calls].flatMap(([, first = '', second]) =>
    Array.from(first.matchAll(/'([A-Z]+)'/g), ([, name = '']) => (CONTAINERS.has(name) ? `${name}|${second}` : name)),
  );
  return [...new Set(commands)];
}
