/** Of a transaction that sends to partitions 1 and 2, and acknowledges in 3. The first send's partition decides. */
const STEPS = ['prepare 2', 'prepare 3', 'decide 1', 'finish 3', 'finish 2'];

/** The places at which its node can stop. */
export const STOPS = [[], ['prepare 3'], ...STEPS.map((_, last) => STEPS.slice(0, last + 1))].map((done) => ({
  after: done.join(', ') || 'nothing',
  done,
  isDecided: done.includes('decide 1'),
}));

/** Longer than a partition waits before it asks the decider. */
export const INQUIRY_MS = 5000;
