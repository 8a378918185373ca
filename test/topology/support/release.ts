import { resolve } from 'node:path';
import { buildSync } from 'esbuild';
import { releaseScripts, type Client } from '../../../bench/contenders/builds.js';

/** How long the first use may take, which builds the release. */
export const BUILD_MS = 600_000;

/** The last release's command and client. The client is bundled, or Jest would resolve its imports to our sources. */
export function loadRelease(): { program: string; client: Client } {
  const { program, client } = releaseScripts();
  const outfile = resolve('node_modules/.cache/released-client.cjs');
  buildSync({ entryPoints: [client], outfile, bundle: true, platform: 'node', logLevel: 'error' });
  return { program, client: jest.requireActual(outfile) };
}
