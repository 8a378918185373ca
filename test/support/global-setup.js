// The tests start the built `penstock` command, so however Jest is called, the build is first brought up to date.
import { execFileSync } from 'node:child_process';
import { bundledCommand } from './bundle-command.js';

/** These suites run the command as it ships. */
const UNBUNDLED = ['package', 'kubernetes'];

export default async function setUp() {
  execFileSync(process.execPath, ['scripts/build.js'], { stdio: 'inherit' });
  if (!UNBUNDLED.includes(process.env.TEST_SUITE)) process.env.TEST_PENSTOCK = await bundledCommand();
}
