// The built `penstock` command, with a gate before each step of the two-phase commit and each trip of a letter.
// `gate.ts` gives the orders, one to a line of input. Each is answered in the output once it has been carried out.
import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline';
import { HostScript } from '../../../dist/libs/store/src/script/script.js';

const PHASES = new Set(['prepare', 'decide', 'finish']);
const { exchange, runViewing } = HostScript.prototype;

/** While the gate is closed, only the `steps` may pass, each once. */
let [isClosed, steps, reached] = [false, [], () => {}];
const changes = new EventEmitter().setMaxListeners(0);
const underWay = new Set();

/** The answer to the last of the `steps` waits at the gate too. */
async function pass(step, call, counts) {
  while (isClosed && !steps.includes(step)) {
    if (PHASES.has(step.split(' ')[0]) && steps.length === 0) reached();
    await once(changes, 'change');
  }
  const answer = await call();
  if (!isClosed || !steps.includes(step) || !counts(answer.result)) return answer;
  steps = steps.filter((each) => each !== step);
  if (steps.length > 0) return answer;
  reached();
  const [{ losesAnswer }] = await once(changes, 'change');
  if (losesAnswer) throw new Error('Connection is closed.');
  return answer;
}

function track(passing) {
  const over = passing.catch(() => {}).then(() => underWay.delete(over));
  underWay.add(over);
  return passing;
}

HostScript.prototype.exchange = function (request, ...rest) {
  const call = () => exchange.call(this, request, ...rest);
  const [phase] = request.operations.find(([name]) => PHASES.has(name)) ?? [];
  return phase ? track(pass(`${phase} ${this.keys.partition}`, call, ({ status }) => status === 'ok')) : call();
};

HostScript.prototype.runViewing = function (command, request, ...rest) {
  const [call, { partition }] = [() => runViewing.call(this, command, request, ...rest), this.keys];
  if (command === 'deliver') return track(pass(`deliver ${request.from}>${partition}`, call, () => true));
  if (command !== 'collect' || request.none) return call();
  return track(pass(`collect ${partition}>${request.to}`, call, ({ ids }) => ids.length > 0));
};

const ORDERS = {
  close(details, answer) {
    [isClosed, steps, reached] = [true, details.steps, () => answer('reached')];
    changes.emit('change', {});
  },
  open(details) {
    isClosed = false;
    changes.emit('change', details);
    return new Promise(setImmediate);
  },
  drain: () => Promise.all(underWay),
};

async function obey(line) {
  const { id, order, ...details } = JSON.parse(line);
  const answer = (word) => console.log(`gate ${id} ${word}`);
  await ORDERS[order](details, answer);
  answer('done');
}

createInterface(process.stdin).on('line', (line) => void obey(line));

await import('../../../dist/apps/cli/src/main.js');
