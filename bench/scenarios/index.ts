import { amqp } from './amqp.js';
import { backlog } from './backlog.js';
import { bridge } from './bridge.js';
import { bytes } from './bytes.js';
import { cold, coldNeighbours, coldPeers } from './cold.js';
import { delayed } from './delayed.js';
import { fanOut } from './fan-out.js';
import { idle } from './idle.js';
import { large } from './large.js';
import { longestCall, longestPrepared } from './longest-call/index.js';
import { mqtt, mqttIdle } from './mqtt.js';
import { neighbours } from './neighbours.js';
import { partitions } from './partitions.js';
import { policies } from './policies.js';
import type { Scenario } from './scenario.js';
import { members, priorities, queues, transactions } from './shapes.js';
import { single } from './single.js';
import { soak } from './soak.js';
import { stomp } from './stomp.js';
import { upgrade } from './upgrade.js';
import { w1 } from './w1.js';
import { w2 } from './w2.js';
import { w3 } from './w3.js';

export const SCENARIOS: Readonly<Record<string, Scenario>> = {
  w1,
  w2,
  w3,
  members,
  queues,
  priorities,
  transactions,
  single,
  large,
  stomp,
  amqp,
  mqtt,
  'mqtt-idle': mqttIdle,
  bytes,
  neighbours,
  backlog,
  cold,
  'cold-neighbours': coldNeighbours,
  'cold-peers': coldPeers,
  idle,
  soak,
  bridge,
  policies,
  partitions,
  'fan-out': fanOut,
  delayed,
  upgrade,
  'longest-call': longestCall,
  'longest-prepared': longestPrepared,
};

/** `queues` goes last, since it ends with a restart of RabbitMQ. */
const SHAPES = ['members', 'priorities', 'transactions', 'queues'];

/** Names for several scenarios. `races` runs when none is named. */
export const GROUPS: Readonly<Record<string, readonly string[]>> = {
  races: ['w1', 'w2', 'w3', 'single', 'large', 'stomp', 'amqp', 'bytes', ...SHAPES],
  shapes: SHAPES,
};
