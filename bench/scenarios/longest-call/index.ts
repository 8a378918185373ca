import type { Row, Target } from '../../report/results.js';
import type { Context, Scenario } from '../scenario.js';
import { closing, dying, trimming } from './clearing.js';
import { scattering, sending, settling } from './committing.js';
import { defining, publishing, publishingToConsumers, publishingUnalike } from './publishing.js';
import { Stage, type Case } from './stage.js';

const CHUNKED: Target = ['at most', 20];
const ATOMIC: Target = ['under', 150];

const PUBLISHES_AND_COMMITS = [publishing, publishingToConsumers, publishingUnalike, sending, scattering, settling];

async function rowsOf(cases: readonly Case[], target: Target, divided: boolean, context: Context): Promise<Row[]> {
  const rows: Row[] = [];
  for (const measure of cases) {
    const stage = await Stage.start(divided);
    try {
      for (const [name, value] of Object.entries(await measure(stage, context))) rows.push({ name, value, target });
    } finally {
      await stage.stop();
    }
  }
  return rows;
}

export const longestCall: Scenario = async (context) => {
  const rows = [
    ...(await rowsOf([trimming, closing], CHUNKED, false, context)),
    ...(await rowsOf([dying, defining, ...PUBLISHES_AND_COMMITS], ATOMIC, false, context)),
  ];
  const title =
    'The longest call in Redis. Unalike messages each have a group of their own, a delay and a time to live';
  return [{ id: 'longest-call', title, unit: 'ms', rows }];
};

export const longestPrepared: Scenario = async (context) => {
  const rows = await rowsOf([defining, ...PUBLISHES_AND_COMMITS], ATOMIC, true, context);
  const title = 'The longest call in Redis, where the work is prepared in one partition and decided in another';
  return [{ id: 'longest-prepared', title, unit: 'ms', rows }];
};
