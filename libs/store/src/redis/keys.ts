import { Command } from 'ioredis';

export const DEFAULT_VHOST = 'default';

const SLOTS = 16_384;
/** How far a partition's slot may be from its ideal one. */
const SLOT_LEEWAY = 16;

/** The keys that a node names itself. `lua/base/keys.lua` spells the rest from `records`. */
export interface HostKeys {
  readonly partition: number;
  readonly records: string;
  /** It exists wherever the virtual host does, in every format. */
  readonly meta: string;
  /** Never written; see `lua/base/prelude.lua`. */
  readonly guard: string;
  readonly alarmChannel: string;
  readonly offloadChannel: string;
  wakeChannel(node: string): string;
  staged(label: string): string;
}

export function slotOf(key: string): number {
  return new Command('exists', [key]).getSlot() ?? 0;
}

const tags = new Map<string, string>();

/**
 * Each partition lies in the middle of the widest gap that the earlier ones leave among the slots. So however many there
 * are, a cluster whose masters have equal ranges has about as many on each. Stored data is found by this rule alone.
 */
function tagOf(vhost: string, partition: number): string {
  const name = `${vhost}/${partition}`;
  let tag = partition === 0 ? vhost : tags.get(name);
  if (tag !== undefined) return tag;
  let ideal = slotOf(vhost);
  for (let [rest, step] = [partition, SLOTS / 2]; rest > 0; rest >>= 1, step /= 2) ideal += (rest % 2) * step;
  for (let salt = 0; ; salt++) {
    tag = `${name}/${salt}`;
    if ((slotOf(tag) - ideal + 2 * SLOTS) % SLOTS < SLOT_LEEWAY) break;
  }
  tags.set(name, tag);
  return tag;
}

export function hostKeys(prefix: string, vhost: string, partition = 0): HostKeys {
  const base = `${prefix}:{${tagOf(vhost, partition)}}:`;
  return {
    partition,
    records: `${base}records`,
    meta: `${base}meta`,
    guard: `${base}guard`,
    alarmChannel: `${base}alarm`,
    offloadChannel: `${base}offload`,
    wakeChannel: (node) => `${base}wake:${node}`,
    staged: (label) => `${base}staged:${label}`,
  };
}

export function virtualHostsKeys(prefix: string): { readonly names: string; readonly copy: string } {
  return { names: `${prefix}:vhosts`, copy: `${prefix}:{${DEFAULT_VHOST}}:vhosts` };
}

/** Only a Redis behind one address has it; see `replica-record.ts`. */
export function replicasKey(prefix: string): string {
  return `${prefix}:replicas`;
}

/**
 * The id of the cold store, and a key that exists while a backup copies its segments. They lie with the default host's
 * home, which a node needs in order to start anyway.
 */
export function coldStoreKeys(prefix: string): Readonly<Record<'id' | 'hold' | 'rival' | 'marks', string>> {
  const base = `${prefix}:{${DEFAULT_VHOST}}:cold-store`;
  return { id: base, hold: `${base}-hold`, rival: `${base}-rival`, marks: `${base}-mark:` };
}

/** BullMQ needs a hash tag of its own in Redis Cluster. No virtual host can have this name. */
export function schedulerPrefix(prefix: string): string {
  return `${prefix}:{:scheduler}`;
}
