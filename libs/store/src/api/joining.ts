import { randomToken, shuttingDown, type PenstockError } from '#model';
import { unlessRefused } from '../codec/refusals.js';
import type { Joined } from '../contract/commands.js';
import { HOME } from '../contract/partitions.js';
import type { StoreListener } from '../contract/listener.js';
import type { HostDefaults } from '../contract/settings.js';
import type { Epoch } from '../exchange/conversation.js';
import { Exchange, type ExchangeListener, type ExchangeSettings } from '../exchange/exchange.js';
import { writeCommand } from '../exchange/run-command.js';
import type { Courier } from '../partitions/courier.js';
import type { HostScripts } from '../partitions/host-scripts.js';
import { Router } from '../partitions/router.js';
import type { ColdHosts } from './cold/cold-hosts.js';
import { NodeSide } from './cold/node-side.js';
import { NodeStore } from './node-store.js';
import type { Signals } from './signals.js';

export interface Joining {
  readonly nodeName: string;
  /** Stored only where the virtual host has none yet. */
  readonly defaults: HostDefaults;
  /** The node's last epoch in this virtual host, to be ended at once. */
  readonly previous?: string | undefined;
  /** It serves no clients, so reports list it apart from the nodes. */
  readonly guest?: boolean | undefined;
  /** For a virtual host that has no data yet. */
  readonly partitions?: number | undefined;
  readonly listener: StoreListener;
  /** Gets the store before the listener hears anything, which may be before the join is over. */
  readonly begun?: ((store: NodeStore) => void) | undefined;
}

export interface HostParts {
  readonly scripts: HostScripts;
  readonly courier: Courier;
  readonly cold: ColdHosts;
}

interface Process {
  readonly signals: Signals;
  readonly settings: ExchangeSettings;
  readonly hasColdStore: boolean;
}

function converse(side: NodeSide, epoch: Epoch, listener: ExchangeListener, { signals, settings }: Process): Exchange {
  const { script } = side.host;
  const ended = (error: PenstockError): void => {
    stopWaking();
    side.end();
    listener.ended(error);
  };
  const exchange: Exchange = new Exchange(script, epoch, settings, { ...listener, ended }, side.hear);
  const stopWaking = signals.wakeOn(script.keys.wakeChannel(epoch.node), () => exchange.wake());
  return exchange;
}

/** Joins home at once, and each other partition as the node hears of it. */
export async function joinHost(
  { scripts, courier, cold }: HostParts,
  joining: Joining,
  process: Process,
): Promise<NodeStore> {
  const { nodeName: name, defaults, previous, guest, listener, partitions } = joining;
  const [node, sides] = [randomToken(9), [] as NodeSide[]];
  const request = { node, name, defaults, previous, guest };
  const { result: home } = await writeCommand(scripts.home, 'join', { ...request, partitions });
  const joinOther = async (partition: number): Promise<Joined> => {
    const reply = await scripts
      .at(partition)
      .runViewing('join', { ...request, defaults: home.defaults, partition }, 'confirmed');
    return unlessRefused(reply.result);
  };
  const connect = (partition: number, hears: ExchangeListener): Exchange => {
    const joined = partition === HOME ? home : () => joinOther(partition);
    const wake = process.hasColdStore && !guest ? () => exchange.wake() : undefined;
    const side = new NodeSide(cold.of(scripts.at(partition)), wake);
    const exchange = converse(side, { node, defaults: home.defaults, joined }, hears, process);
    sides.push(side);
    return exchange;
  };
  const router = new Router(connect, courier, process.settings.storeTimeoutMs, listener);
  scripts.layout = router.layout;
  const store = new NodeStore(router, cold, sides);
  joining.begun?.(store);
  if (home.partitions === undefined) return store;
  try {
    // The first answer tells of the other partitions, and theirs of what lies in them.
    await store.caughtUp();
    await store.caughtUp();
    return store;
  } catch (error) {
    store.end(shuttingDown());
    throw error;
  }
}
