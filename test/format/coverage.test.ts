import { readFileSync } from 'node:fs';
import { SHARED } from '../../libs/store/src/contract/constants.js';
import { hostKeys, schedulerPrefix, virtualHostsKeys } from '../../libs/store/src/redis/keys.js';
import { commandsIn } from './snapshot.js';

const RECORDS = 'format host defaults schedulers node results queue details deleted consumer run group schedule'.split(
  ' ',
);
const PARTITION_RECORDS =
  'mail-read welcomed prepared prepared-publishes hold routes departure relocating leaving'.split(' ');
const CHORE_RECORDS = 'instalments instalment recall forsaken'.split(' ');
/** The keys of every broker and partition count as those of one home. */
const commands = ['format', 'format/partitions', 'format/chores']
  .flatMap((folder) => commandsIn(readFileSync(`test/${folder}/format-${SHARED.FORMAT}.redis`, 'utf8')))
  .map(([command, key, ...rest]) => [command, key.replace(/^\w+:\{default.*?\}/, 'penstock:{default}'), ...rest]);

const absentFrom = (names: string[], families: string[]) =>
  families.filter((family) => !names.some((name) => `${name}:`.startsWith(`${family}:`)));

describe('the fixture of the current format', () => {
  it('has a key of every family that the store spells', () => {
    const spellings = readFileSync('libs/store/src/lua/base/keys.lua', 'utf8').matchAll(
      /= base \.\. '([^']+?):?'(.*)/g,
    );
    const families = [...spellings]
      .filter(([, , comment]) => !/-- channel|gone when the call ends/.test(comment))
      .map(([, name]) => `penstock:{default}:${name}`);
    expect(families).toContain('penstock:{default}:runs');
    const keys = commands.map(([, key]) => key);
    expect(absentFrom(keys, [...families, virtualHostsKeys('penstock').names, schedulerPrefix('penstock')])).toEqual(
      [],
    );
  });

  it('has a record of every kind', () => {
    const { records } = hostKeys('penstock', 'default');
    const names = commands.filter(([, key]) => key === records).map(([, , name]) => name);
    expect(absentFrom(names, [...RECORDS, ...PARTITION_RECORDS, ...CHORE_RECORDS])).toEqual([]);
  });
});
