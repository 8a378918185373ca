// The tests start the `penstock` command hundreds of times. Most of each start goes on loading and compiling modules, so
// they run the build as one script that is compiled beforehand.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { resolve, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build } from 'esbuild';

const DIST = resolve('dist') + sep;

/** Nest loads these if they are installed, but the broker does not depend on them. */
const OPTIONAL = [
  'class-transformer',
  'class-validator',
  '@fastify/multipart',
  '@fastify/static',
  '@fastify/view',
  '@nestjs/microservices',
  '@nestjs/platform-express',
  '@nestjs/platform-socket.io',
];

const leaveOutOptional = {
  name: 'leave-out-optional',
  setup(bundler) {
    const filter = new RegExp(`^(?:${OPTIONAL.join('|')})(?:/|$)`);
    bundler.onResolve({ filter }, ({ path }) => ({ path, namespace: 'absent' }));
    bundler.onLoad({ filter: /./, namespace: 'absent' }, ({ path }) => ({
      contents: `throw Object.assign(new Error("Cannot find package '${path}'"), { code: 'ERR_MODULE_NOT_FOUND' });`,
    }));
  },
};

/** The Lua and the console are found beside the modules that read them. */
const keepModuleUrls = {
  name: 'keep-module-urls',
  setup: (bundler) =>
    bundler.onLoad({ filter: /\.js$/ }, ({ path }) => {
      if (!path.startsWith(DIST)) return undefined;
      return {
        contents: readFileSync(path, 'utf8').replaceAll('import.meta.url', JSON.stringify(pathToFileURL(path))),
      };
    }),
};

/** A script cannot import, so Node's own modules are required. */
const requireBuiltins = {
  name: 'require-builtins',
  setup(bundler) {
    bundler.onResolve({ filter: /^[a-z]/ }, ({ path, kind }) =>
      isBuiltin(path) && kind !== 'require-call' ? { path, namespace: 'builtin' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = require('${path}');`,
    }));
  },
};

const LAUNCHER = `
const { readFileSync } = require('node:fs');
const { Script } = require('node:vm');
const [filename, cache] = ['.script', '.cache'].map((ending) => __filename.replace(/\\.cjs$/, ending));
new Script(readFileSync(filename, 'utf8'), { filename, cachedData: readFileSync(cache) }).runInThisContext()(require);
`;

/** V8 otherwise compiles each function at its first call, in every process again. */
function compiled(source) {
  setFlagsFromString('--no-lazy');
  const script = new Script(source);
  setFlagsFromString('--lazy');
  return script.createCachedData();
}

/** Returns the script that starts it. A new build empties `dist`, so one that is there is up to date. */
export async function bundledCommand() {
  const base = `${DIST}test/penstock-${process.version}`;
  if (existsSync(`${base}.cjs`)) return `${base}.cjs`;
  await build({
    entryPoints: [`${DIST}apps/cli/src/program.js`],
    outfile: `${base}.script`,
    bundle: true,
    platform: 'node',
    format: 'esm',
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': JSON.stringify(pathToFileURL(`${base}.cjs`)) },
    // The S3 client is large, and is loaded only where a bucket is used.
    external: ['@aws-sdk/client-s3'],
    // Its main build requires its own files in a way that a bundler cannot follow.
    alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
    plugins: [leaveOutOptional, keepModuleUrls, requireBuiltins],
    banner: { js: "(async (require) => { 'use strict';" },
    footer: { js: '})' },
  });
  writeFileSync(`${base}.cache`, compiled(readFileSync(`${base}.script`, 'utf8')));
  writeFileSync(`${base}.cjs`, LAUNCHER);
  return `${base}.cjs`;
}
