import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, PenstockError, quoted, randomToken } from '#model';
import { unlessRefused } from '../../codec/refusals.js';
import type { Stub, StubReading } from '../../contract/cold.js';
import type { CommandName, CommandRequest, CommandResult } from '../../contract/commands.js';
import type { Logger } from '../../contract/listener.js';
import type { HostScript, ScriptReply } from '../../script/script.js';
import { coldRanges, type ColdRange } from '../../segments/cold-ranges.js';
import { runsOf, type Page } from '../../segments/segment.js';
import { replyOf, runCommand, unavailable } from '../../exchange/run-command.js';
import { LostSegment, type ColdStore } from './cold-store.js';

/** ARGV[1] is the request. */
const FIRST_ARGUMENT = 2;
const [ROOM_PATIENCE_MS, ROOM_POLL_MS] = [10_000, 50];

/** The cold messages of one partition: reading them, bringing them back, and giving them up. */
export class ColdHost {
  private readonly thawing = new Map<string, Promise<void>>();
  private lastProblem = '';

  constructor(
    readonly script: HostScript,
    readonly store: ColdStore,
    readonly logger: Logger,
  ) {}

  /** For a command that needs a view of the server, and is safe to repeat. */
  run<Name extends CommandName>(
    command: Name,
    request: CommandRequest<Name>,
    confirming: 'confirmed' | 'unconfirmed' = 'unconfirmed',
  ): Promise<ScriptReply<CommandResult<Name>>> {
    return replyOf(this.script, this.script.runViewing(command, request, confirming));
  }

  /** Resolves with nothing where the stub has gone meanwhile, so that the caller must look again. */
  async read(reading: StubReading): Promise<Iterable<ColdRange> | undefined> {
    const pages = await this.load(reading.stub, this.store.readKeeping(reading.stub.name));
    return pages && coldRanges(pages, reading);
  }

  /** Brings a stub's runs back into Redis, and waits a while for room if there is none. */
  bringBack(stub: Stub, patienceMs = ROOM_PATIENCE_MS): Promise<void> {
    const { name } = stub;
    const back = this.thawing.get(name) ?? this.thawPages(stub, patienceMs).finally(() => this.thawing.delete(name));
    this.thawing.set(name, back);
    return back;
  }

  async *stubs(address: string): AsyncGenerator<Stub> {
    for (let after: Stub | undefined, first = true; first || after; first = false) {
      const { result }: { result: Stub[] } = await runCommand(this.script, 'stubs', { address, after });
      yield* result;
      after = result.at(-1);
    }
  }

  /**
   * Discards the messages of a mailbox's segment or, with no name, those of all its segments that are lost. Each is read
   * once more, and only one that is then missing or damaged goes.
   */
  async giveUp(address: string, name?: string): Promise<{ segments: string[]; discarded: number }> {
    const outcome = { segments: [] as string[], discarded: 0 };
    for await (const stub of this.stubs(address)) {
      if (name !== undefined && stub.name !== name) continue;
      if (!(await this.isLost(stub))) {
        if (name === undefined) continue;
        throw new PenstockError('ILLEGAL_STATE', `The segment ${name} can be read, so it was left alone`);
      }
      const { result: count } = await this.run('give_up_segment', { stub }, 'confirmed');
      this.logger.warn({ address, segment: stub.name, count }, 'Gave up a segment of the cold store');
      outcome.segments.push(stub.name);
      outcome.discarded += count;
    }
    if (name === undefined || outcome.segments.length > 0) return outcome;
    throw new PenstockError('NOT_FOUND', `It has no segment ${quoted(name)}`);
  }

  private async isLost({ name }: Stub): Promise<boolean> {
    try {
      await this.store.read(name);
      return false;
    } catch (error) {
      if (error instanceof LostSegment) return true;
      throw new PenstockError('STORE_UNAVAILABLE', messageOf(error), { cause: error });
    }
  }

  /** A failure is recorded with the mailbox, for its status to show. */
  private async load(stub: Stub, reading: Promise<Page[]>): Promise<Page[] | undefined> {
    try {
      return await reading;
    } catch (cause) {
      const [problem, lost] = [messageOf(cause), cause instanceof LostSegment];
      if (!this.store.isSet) throw new PenstockError('STORE_UNAVAILABLE', problem, { cause });
      if (!(await this.run('report_segment', { stub, problem, lost })).result) return undefined;
      if (problem !== this.lastProblem) this.logger.error({ address: stub.address, segment: stub.name }, problem);
      this.lastProblem = problem;
      // A client gives up for good after the code CONFIGURATION.
      throw new PenstockError('STORE_UNAVAILABLE', problem, { cause });
    }
  }

  private async thawPages(first: Stub, patienceMs: number): Promise<void> {
    const [pages, deadline] = [await this.load(first, this.store.read(first.name)), performance.now() + patienceMs];
    for (let stub: Stub | false = first; pages && stub;) {
      const next: CommandResult<'thaw_page'> = await this.thawPage(stub, pages);
      if (next !== 'no-room') stub = next;
      else if (performance.now() < deadline) await sleep(ROOM_POLL_MS);
      else
        throw new PenstockError(
          'STORE_FULL',
          'Redis has no room for messages from the cold store. Does a scheduler run?',
        );
    }
  }

  private async thawPage(stub: Stub, pages: readonly Page[]): Promise<CommandResult<'thaw_page'>> {
    const [page, token] = [pages[stub.page] as Page, randomToken(9)];
    const [loose, staged] = [[page.index], new Map<string, [Buffer]>()];
    const bodies = runsOf(page).map(({ header, ends }, at) => {
      const body = page.bodies[at] as Buffer;
      if (!ends && !header?.bundle) return FIRST_ARGUMENT + loose.push(body) - 1;
      staged.set(`${token} ${at}`, [body]);
      return `${token} ${at}`;
    });
    const bytes = page.bodies.reduce((sum, { length }) => sum + length, 0);
    const request = { stub, bodies, restFrom: pages[stub.page + 1]?.from };
    const reply = await this.script.runInReserve('thaw_page', request, { loose, staged }, bytes).catch(unavailable);
    return reply ? unlessRefused(reply.result) : 'no-room';
  }
}
