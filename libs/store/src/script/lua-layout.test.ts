import { readdirSync } from 'node:fs';
import { luaFiles, requiredBy } from './lua-source.js';

const FOLDERS = ['base', 'records', 'log', 'flows', 'lifecycle', 'calls', 'migration'];
const OUTLASTING = ['base.prelude', 'base.handover'];
const files = luaFiles('migration.main', luaFiles('calls.main', luaFiles('base.prelude', luaFiles('base.reply'))));
const levelOf = (file) => FOLDERS.indexOf(file.split('.')[0]);
const filesWith = (pattern) => [...files].filter(([, lua]) => pattern.test(lua)).map(([file]) => file);

it('uses every Lua file', () => {
  const onDisk = readdirSync('libs/store/src/lua', { recursive: true }).filter((path) => path.endsWith('.lua'));
  expect([...files.keys()].sort()).toEqual(onDisk.map((path) => path.slice(0, -4).replace('/', '.')).sort());
});

it('has no Lua file that requires one of a later folder', () => {
  const upward = [...files].flatMap(([file, lua]) =>
    requiredBy(lua).flatMap((other) =>
      levelOf(other) > levelOf(file) || levelOf(other) < 0 ? `${file}: ${other}` : [],
    ),
  );
  expect(upward).toEqual([]);
});

it('has no circle of Lua files', () => {
  const inCircle = [...files].filter(([file, lua]) => requiredBy(lua).some((other) => luaFiles(other).has(file)));
  expect(inCircle.map(([file]) => file)).toEqual([]);
});

it('fills each Lua table in its own file alone', () => {
  const foreign = [...files].flatMap(([file, lua]) =>
    Array.from(lua.matchAll(/^(?:function )?([A-Z]\w+)\.\w+/gm)).flatMap(([text, table]) =>
      lua.includes(`\nlocal ${table} = {`) ? [] : `${file}: ${text}`,
    ),
  );
  expect(foreign).toEqual([]);
});

it('sets anew in each call whatever a Lua file keeps', () => {
  const namesIn = (lua, pattern) => Array.from(lua.matchAll(pattern), ([, names]) => names.split(', ')).flat();
  const kept = [...files].flatMap(([file, lua]) => {
    const reset = namesIn(lua, /^per_call\(function\(\)\s+([\w., ]+) =/gm);
    const variables = OUTLASTING.includes(file) ? [] : namesIn(lua, /^local (?!function)([a-z][\w, ]*?)(?: =.*)?$/gm);
    return variables.filter((name) => !reset.includes(name)).map((name) => `${file}: ${name}`);
  });
  expect(kept).toEqual([]);
});

it("runs stream commands on a mailbox's streams in one Lua file", () => {
  expect(filesWith(/Key\.runs\b/).sort()).toEqual(['base.keys', 'log.stream']);
});
