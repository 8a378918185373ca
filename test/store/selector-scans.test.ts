import { deferred } from '#model';
import { eventually } from '../support/fixture.js';
import { withTwoEngines } from './two-engines.js';

const SELECTING = { selector: 'JMSPriority = 9' };

/** Keeps the answer to a node's next read for a scan, until `release` is called. */
function holdNextScan({ connection: { host } }) {
  const [answered, released, scan] = [deferred(), deferred(), host.reader.scan.bind(host.reader)];
  jest.spyOn(host.reader, 'scan').mockImplementationOnce(async (request) => {
    const chunk = await scan(request);
    answered.resolve();
    await released.promise;
    return chunk;
  });
  return { answered: answered.promise, release: released.resolve };
}

/** A step of a scan is one call to Redis, so after these it has done all that it can. */
async function letScansRun(peer): Promise<void> {
  for (let call = 0; call < 10; call++) await peer.store.caughtUp();
}

withTwoEngines('selector scans', (on) => {
  afterEach(() => void jest.restoreAllMocks());

  it('go on watching for a consumer that came while the scan of the one before was ending', async () => {
    const first = await on.a.consume(SELECTING);
    await first.received();
    const { answered, release } = holdNextScan(on.a);
    await on.b.burst([0], { priority: 4 });
    await answered;
    await first.consumer.close('unseen');

    const second = await on.a.consume(SELECTING);
    await letScansRun(on.a);
    release();
    await letScansRun(on.a);

    // Asking for it would start a scan, so the message must come by itself.
    await on.b.burst([1], { priority: 9 });
    await eventually(() => expect(second.deliveries).toHaveLength(1));
    expect(await second.received()).toEqual([1]);
  });
});
