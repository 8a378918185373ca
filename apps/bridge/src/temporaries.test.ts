import { Mappings } from './mappings.js';
import { Temporaries } from './temporaries.js';

// Jest's clock moves only the global timers.
jest.mock('node:timers/promises', () => ({ setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)) }));

const NAME = 'jms/tmp/queue/replies';

/** Like Artemis, it closes a consumer in the background, and keeps a destination that has one when it is deleted. */
function providerWith(closingMs: number) {
  const provider = {
    consumers: 0,
    fates: [],
    createTemporary: async (kind) => ({
      destination: { kind, name: 'made' },
      delete: () => provider.fates.push(provider.consumers > 0 ? 'kept for ever' : 'deleted'),
    }),
    receiver(_source, { attached }) {
      provider.consumers++;
      setTimeout(() => attached({ source: {} }));
      return { flow() {}, detach: () => setTimeout(() => provider.consumers--, closingMs) };
    },
  };
  return provider;
}

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

it.each([
  { slow: 'the store', temporaryLifetimeMs: 5000, storeMs: 3000, closingMs: 0 },
  { slow: 'the provider', temporaryLifetimeMs: 100, storeMs: 0, closingMs: 800 },
])(
  'deletes a temporary destination only after its consumer has closed, where $slow is slow',
  async ({ temporaryLifetimeMs, storeMs, closingMs }) => {
    const [provider, demand] = [providerWith(closingMs), { subscribed: true, credit: 1 }];
    const owner = {
      mount: { root: 'jms' },
      demandFor: () => demand,
      isSubscribedAtProvider: () => false,
      reportMapping: () => new Promise((resolve) => setTimeout(resolve, storeMs)),
      discard: async () => {},
    };
    const crossing = { config: { temporaryLifetimeMs }, owner, provider };
    const mappings = new Mappings(crossing, new Temporaries(crossing));

    // The last subscriber leaves just before the bridge looks, for the second time, whether it has one.
    mappings.update(NAME);
    await jest.advanceTimersByTimeAsync(2 * temporaryLifetimeMs - 1);
    expect(provider).toMatchObject({ consumers: 1, fates: [] });
    demand.subscribed = false;
    mappings.update(NAME);

    await jest.runAllTimersAsync();
    expect(provider).toMatchObject({ consumers: 0, fates: ['deleted'] });
  },
);
