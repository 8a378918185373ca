import { range } from '../support/fixture.js';
import { check, NO_VIOLATIONS } from './checker.js';
import { faultKinds, scheduleOf } from './faults.js';
import type { History, Receipt } from './history.js';
import { checkReplays } from './replayers.js';
import { runChaos } from './run.js';
import { SETUPS } from './setups.js';

const receipt = (
  id: number,
  from: string,
  acknowledgement: Receipt['acknowledgement'],
  deliveryCount = 1,
): Receipt => ({
  id,
  from,
  deliveryCount,
  redelivered: deliveryCount > 1,
  acknowledgement,
});

/** A job that failed once, a group of two, a refused send, and an order moved by a commit of unknown outcome. */
function soundHistory(): History {
  const sends: History['sends'] = [
    { id: 0, to: 'jobs', outcome: 'confirmed' },
    { id: 1, to: 'grouped', group: 'g', outcome: 'confirmed' },
    { id: 2, to: 'grouped', group: 'g', outcome: 'confirmed' },
    { id: 3, to: 'jobs', outcome: 'refused' },
    { id: 4, to: 'orders', outcome: 'confirmed' },
    { id: 5, to: 'shipped', outcome: 'unknown' },
    { id: 6, to: 'audit', outcome: 'unknown' },
  ];
  const receipts = [
    receipt(0, 'jobs', 'none'),
    receipt(0, 'jobs', 'confirmed', 2),
    receipt(1, 'grouped', 'confirmed'),
    receipt(2, 'grouped', 'confirmed'),
    receipt(4, 'orders', 'unknown'),
    receipt(5, 'shipped', 'confirmed'),
    receipt(6, 'audit', 'confirmed'),
  ];
  const counted = { jobs: 1, grouped: 2, orders: 1, shipped: 1, audit: 1 };
  return { sends, receipts, transactions: [{ sends: sends.slice(5), receipts: [receipts[4]] }], counted };
}

it('passes a sound history', () => expect(check(soundHistory())).toEqual(NO_VIOLATIONS));

it('tells a loss from an acknowledgement that was never answered', () => {
  const history = soundHistory();
  history.counted['orders'] = 0;
  expect(check(history)).toEqual({ ...NO_VIOLATIONS, lost: [4] });
});

it('passes an old copy that a cut-off holder hands out after the acknowledgement', () => {
  const history = soundHistory();
  history.receipts.push({ ...history.receipts.shift(), acknowledgement: 'refused' });
  expect(check(history)).toEqual(NO_VIOLATIONS);
});

it.each<[string, (receipts: Receipt[]) => unknown, object]>([
  ['a message that never arrives', (all) => all.splice(0, 2), { lost: [0] }],
  ['a returned message that never comes back', (all) => all.splice(1, 1), { lost: [0] }],
  ['a message that nobody sent', (all) => all.push(receipt(99, 'jobs', 'confirmed')), { invented: [99] }],
  ['a refused send that appears', (all) => all.push(receipt(3, 'jobs', 'confirmed')), { invented: [3] }],
  ['a message in the wrong queue', (all) => (all[0] = receipt(0, 'audit', 'none')), { invented: [0] }],
  ['a message that its selector does not take', (all) => (all[0] = { ...all[0], colour: 1 }), { unselected: [0] }],
  ['a redelivery with no flag', (all) => (all[1] = { ...all[1], redelivered: false }), { unflagged: [0] }],
  ['a delivery count that stands still', (all) => all.push(receipt(0, 'jobs', 'none', 2)), { unflagged: [0] }],
  ['a delivery after the acknowledgement', (all) => all.push(receipt(0, 'jobs', 'none', 3)), { resurrected: [0] }],
  ['a message acknowledged twice', (all) => (all[0].acknowledgement = 'confirmed'), { resurrected: [0] }],
  ['a commit with one of its sends missing', (all) => all.pop(), { torn: [5, 6] }],
  ['a commit that sent but did not consume', (all) => all.push(receipt(4, 'orders', 'confirmed', 2)), { torn: [5, 6] }],
  ['a commit that consumed but did not send', (all) => all.splice(5), { torn: [5, 6] }],
  ['a group out of order', (all) => all.splice(2, 2, all[3], all[2]), { overtaking: [2] }],
  [
    'a group that goes on past a returned message',
    (all) => all.splice(2, 2, receipt(1, 'grouped', 'none'), all[3], receipt(1, 'grouped', 'confirmed', 2)),
    { overtaking: [2] },
  ],
])('finds %s', (_, plant, found) => {
  const history = soundHistory();
  plant(history.receipts);
  expect(check(history)).toEqual({ ...NO_VIOLATIONS, ...found });
});

it.each([
  ['nothing wrong with a message that came again, flagged', [0, 1, -1, 2], {}],
  ['a gap', [0, 2], { skipped: [1] }],
  ['a repeat', [0, 1, 1, 2], { repeated: [1] }],
  ['disorder', [0, 2, 1], { disordered: [1] }],
])('finds %s in a replay', (_, ids, found) => {
  const replay = ids.map((id) => ({ id: Math.abs(id), redelivered: id < 0 }));
  const violations = checkReplays(Array(3).fill('confirmed'), [0, 1, 2], [replay]);
  expect(violations).toEqual({ skipped: [], repeated: [], disordered: [], ...found });
});

it('finds messages that are taken from, and slipped into, a running cluster', async () => {
  let stolen: number[];
  const { history } = await runChaos({
    // With no fault planned, a busy machine must not cause one.
    setup: { ...SETUPS['fsync'], settings: { nodeLeaseMs: 60_000, heartbeatMs: 60_000, storeTimeoutMs: 60_000 } },
    kinds: [],
    seed: 1,
    faults: 0,
    messages: 0,
    async sabotage({ slots: [{ node }] }) {
      const { body } = await node.rest('POST /v1/queues/jobs/receive?acknowledge=pre&max=3&waitMs=20000');
      stolen = body.messages.map((message) => Number.parseInt(message.body, 10));
      await node.rest('POST /v1/queues/jobs/messages', '-1');
    },
  });
  const violations = check(history);
  expect(stolen.length).toBeGreaterThan(0);
  expect(violations).toEqual({ ...NO_VIOLATIONS, lost: stolen.toSorted((a, b) => a - b), invented: [-1] });
}, 300_000);

it('draws the same schedule from the same seed, with every kind in each round', () => {
  const kinds = faultKinds();
  const draw = (seed: number) => {
    const schedule = scheduleOf(kinds, seed);
    return range(kinds.length).map(() => schedule.next().value);
  };
  expect(draw(7)).toEqual(draw(7));
  expect(draw(7)).not.toEqual(draw(8));
  expect(new Set(draw(7).map(({ kind }) => kind))).toEqual(new Set(kinds));
});
