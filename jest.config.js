// Jest runs the sources as CommonJS, since its ESM mode cannot load Fastify on Node 20.
const swc = {
  module: { type: 'commonjs' },
  jsc: {
    target: 'es2023',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: true },
  },
};

/** Suites that need more than Node and Redis, or more time, have npm scripts of their own. */
const SEPARATE_SUITES = ['interop', 'chaos', 'model', 'cold', 'browser', 'manual', 'package', 'topology', 'kubernetes'];
const suite = process.env.TEST_SUITE;

export default {
  roots: suite ? [`<rootDir>/test/${suite}`] : ['<rootDir>/apps', '<rootDir>/libs', '<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  testPathIgnorePatterns: suite ? [] : SEPARATE_SUITES.map((name) => `<rootDir>/test/${name}/`),
  modulePathIgnorePatterns: ['<rootDir>/dist/'],
  transform: { '\\.[cm]?[jt]s$': ['@swc/jest', swc] },
  transformIgnorePatterns: ['/node_modules/(?!@nestjs/|jose/|pidtree/)'],
  moduleNameMapper: {
    '^#client-platform$': '<rootDir>/libs/client/src/transport/platform/node.ts',
    '^#client-internals$': '<rootDir>/libs/client/src/internals.ts',
    '^#package$': '<rootDir>/package.json',
    '^#(amqp|api|client|config|engine|files|model|nest|selector|stomp|store|testing)$':
      '<rootDir>/libs/$1/src/index.ts',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
  globalSetup: '<rootDir>/test/support/global-setup.js',
  setupFilesAfterEnv: ['<rootDir>/test/support/after-each-file.ts'],
  // A global is slow to reach in Jest's sandbox, and the chaos suite's clients handle millions of messages there.
  sandboxInjectedGlobals: suite === 'chaos' ? ['Math'] : [],
  testTimeout: 120_000,
  // The tests of `npm test` often wait for a process or a timeout, so a third worker keeps two cores busy.
  maxWorkers: suite ? 2 : 3,
};
