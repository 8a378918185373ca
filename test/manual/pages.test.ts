import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { useCluster } from '../support/fixture.js';
import { blocksOf as blocksIn, outputOf, runProgram } from '../support/pages.js';
import { PENSTOCK, Process } from '../support/processes.js';

const on = useCluster({ nodes: 1, schedulers: 0 });

const blocksOf = (page, language) => blocksIn(page, language, { '127.0.0.1:7616': new URL(on.a.url).host });

function runCurlLines(page) {
  const blocks = blocksOf(page, 'sh').filter((block) => block.startsWith('curl'));
  return outputOf(
    new Process('bash', ['-ec', `curl() { command curl -sS --fail-with-body "$@"; }\n${blocks.join('')}`]),
  );
}

it("sends and receives with the README's curl lines", async () => {
  expect(await runCurlLines('README.md')).toContain('"body":"hello"');
});

it("sends and receives with the README's program", async () => {
  expect(await outputOf(runProgram(blocksOf('README.md', 'js')[0]))).toBe('{ id: 1 }\n');
});

it('takes a newcomer through the tutorial', async () => {
  const env = { PATH: process.env.PATH, NODE: process.execPath, MAIN: PENSTOCK, PENSTOCK_URL: on.a.url };
  const type = async (blocks) => {
    const shell = new Process('bash', ['-ec', `penstock() { "$NODE" "$MAIN" "$@"; }\n${blocks.join('')}`], { env });
    expect({ code: await shell.exited, stderr: shell.stderr }).toMatchObject({ code: 0 });
    return shell.stdout;
  };
  const steps = blocksOf('docs/tutorial.md', 'sh');
  expect(await type(steps.slice(0, 2))).toContain('{"id":2,"total":250}');
  await outputOf(runProgram(blocksOf('docs/tutorial.md', 'js')[0]));
  expect(await type(steps.slice(2))).toMatch(
    /^order 1 is sold\norder 2 is sold\norder 2 is sold\n[^]*order 3 has no total[^]*consumer/,
  );
});

it('has an index of every page, and no link to a page or heading that is missing', () => {
  const pages = readdirSync('docs').filter((name) => name.endsWith('.md'));
  const index = readFileSync('docs/README.md', 'utf8');
  expect(pages.filter((name) => !index.includes(`(${name})`))).toEqual(['README.md']);

  const anchorsOf = (page) =>
    Array.from(readFileSync(page, 'utf8').matchAll(/^#+ (.*)/gm), ([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const brokenIn = (page) =>
    Array.from(readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g))
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`);
  expect(['README.md', 'CHANGELOG.md', ...pages.map((name) => `docs/${name}`)].flatMap(brokenIn)).toEqual([]);
});

it("runs the REST page's curl lines", async () => {
  expect(await runCurlLines('docs/rest.md')).toContain('"properties":{"colour":"red","total":100}');
});

it("runs the Nest page's curl line", async () => {
  expect(await runCurlLines('docs/nest.md')).toContain('"matched":0');
});

it('runs the commands of the security and definitions pages', async () => {
  const [folder, password] = [mkdtempSync(join(tmpdir(), 'penstock-manual-')), 'a long password'];
  writeFileSync(join(folder, 'admin'), password);
  writeFileSync(join(folder, 'shop.yaml'), blocksOf('docs/security.md', 'yaml')[0]);
  // Stands in for the page's first line, which would listen beyond loopback.
  const node = await on.cluster.addNode({ adminPasswordFile: join(folder, 'admin'), redisPrefix: 'secured' });
  const [security, definitions] = ['security', 'definitions'].map((page) => blocksOf(`docs/${page}.md`, 'sh')[0]);
  const commands = security.replace(/^.* penstock up .*/, '').replaceAll('/run/secrets/', '') + definitions;

  const env = { PATH: process.env.PATH, NODE: process.execPath, MAIN: PENSTOCK, PENSTOCK_URL: node.url };
  const shell = new Process('bash', ['-ec', `penstock() { "$NODE" "$MAIN" "$@"; }\n${commands}`], { env, cwd: folder });
  shell.child.stdin.end(password);
  expect([await shell.exited, shell.stderr]).toEqual([0, expect.stringContaining('Added the user "ann"')]);
  expect(shell.stdout).toContain('Allowed.');
  expect(readFileSync(join(folder, 'shop.yaml'), 'utf8')).toContain('policies:');

  await node.process.kill();
  await on.cluster.redis.call('DEL', ...(await on.cluster.redis.call('KEYS', 'secured:*')));
  rmSync(folder, { recursive: true });
}, 180_000);
