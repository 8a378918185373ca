import { spawn, type ChildProcessWithoutNullStreams, type SpawnOptionsWithoutStdio } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:net';
import { resolve } from 'node:path';
import pidtree from 'pidtree';

/** How many partitions the tests' virtual hosts have, unless a test says. */
export const PARTITIONS = Number(process.env['TEST_PARTITIONS'] ?? 1);

/** `global-setup.js` sets the variable. */
export const PENSTOCK = process.env['TEST_PENSTOCK'] ?? resolve('dist/apps/cli/src/main.js');

const running = new Set<Process>();

/** A child process whose output can be waited for. */
export class Process {
  readonly child: ChildProcessWithoutNullStreams;
  /** Resolves with the exit code, or null after a signal. */
  readonly exited: Promise<number | null>;
  stdout = '';
  stderr = '';
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private over = false;

  constructor(command: string, args: readonly string[], options: SpawnOptionsWithoutStdio = {}) {
    this.child = spawn(command, args, options);
    running.add(this);
    for (const stream of ['stdout', 'stderr'] as const) {
      this.child[stream].setEncoding('utf8').on('data', (text: string) => {
        this[stream] += text;
        this.changes.emit('change');
      });
    }
    this.child.on('error', (error) => (this.stderr += error.message));
    this.exited = new Promise((done) => {
      this.child.on('close', (code) => {
        this.over = true;
        running.delete(this);
        this.changes.emit('change');
        done(code);
      });
    });
  }

  get pid(): number {
    return this.child.pid ?? 0;
  }

  /** Resolves once either output matches, and rejects if the process ends first. */
  async printed(pattern: RegExp): Promise<RegExpExecArray> {
    for (;;) {
      const match = pattern.exec(this.stdout) ?? pattern.exec(this.stderr);
      if (match) return match;
      if (this.over) throw new Error(`The process ended without printing ${pattern}:\n${this.stdout}${this.stderr}`);
      await once(this.changes, 'change');
    }
  }

  signal(signal: NodeJS.Signals): void {
    this.child.kill(signal);
  }

  kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    this.child.kill(signal);
    return this.exited;
  }

  /** The ids of what it has started, directly or not. None once it has ended. */
  descendants(): Promise<number[]> {
    return this.child.pid === undefined ? Promise.resolve([]) : pidtree(this.child.pid).catch(() => []);
  }

  /** A descendant that outlived it would keep its output open, and `exited` would never resolve. */
  async killWithDescendants(): Promise<void> {
    for (const pid of await this.descendants()) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch {
        // It ended by itself meanwhile.
      }
    }
    await this.kill();
  }
}

/** Runs the built `penstock` command, with no settings from the surrounding environment and on free ports. */
export function penstock(
  args: readonly string[],
  environment: Record<string, string> = {},
  program = PENSTOCK,
): Process {
  const inherited = Object.entries(process.env).filter(([name]) => !/^PENSTOCK_|^REDIS_URL$/.test(name));
  const ports = { PENSTOCK_HTTP_PORT: '0', PENSTOCK_STOMP_PORT: '0', PENSTOCK_AMQP_PORT: '0' };
  const partitions = PARTITIONS > 1 && { PENSTOCK_PARTITIONS: String(PARTITIONS) };
  return new Process(process.execPath, [program, ...args], {
    env: { ...Object.fromEntries(inherited), ...ports, ...partitions, ...environment },
  });
}

export async function killAllProcesses(): Promise<void> {
  await Promise.all([...running].map((each) => each.killWithDescendants()));
}

/** Below the ports that the system hands to outgoing connections and to listeners on port 0. */
const OWN_PORTS = [20_000, 30_000] as const;

/**
 * A port that stays free, also while its server restarts. The UDP port of that number is held until this process
 * ends, as a lock that other test processes see.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const [port, lock, probe] = [randomInt(...OWN_PORTS), createSocket('udp4').unref(), createServer()];
    try {
      await once(lock.bind(port, '127.0.0.1'), 'listening');
      await once(probe.listen(port, '127.0.0.1'), 'listening');
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      lock.close();
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}
