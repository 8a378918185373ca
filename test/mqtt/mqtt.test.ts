import { useCluster } from '../support/fixture.js';
import { badPackets } from './bad-packets.js';
import { crossing } from './crossing.js';
import { filters } from './filters.js';
import { messaging } from './messaging.js';
import { randomSessions } from './random-sessions.js';
import { dropClientsAfterEach, WITH_MQTT } from './raw-client.js';
import { sessions } from './sessions.js';
import { sharing } from './sharing.js';
import { unsent } from './unsent.js';
import { version3 } from './version-3.js';
import { wills } from './wills.js';

dropClientsAfterEach();
const on = useCluster({ settings: { ...WITH_MQTT, maxMessageBytes: 100_000, subscriberBufferBytes: 1_000_000 } });

const PARTS = {
  messages: messaging,
  'messages that cannot be sent': unsent,
  filters,
  sessions,
  wills,
  'shared subscriptions': sharing,
  'other protocols': crossing,
  'bad packets': badPackets,
  'version 3.1.1': version3,
  'random sessions': randomSessions,
};

describe.each(Object.keys(PARTS))('%s', (name) => {
  PARTS[name](on);
});
