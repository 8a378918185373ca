import { randomBytes } from 'node:crypto';
import { hasCode, ignore, messageOf, PenstockError } from '#model';
import type { Logger } from '../../contract/listener.js';
import { coldStoreKeys } from '../../redis/keys.js';
import type { Masters } from '../../redis/master.js';
import { packSegment, unpackSegment, type Page } from '../../segments/segment.js';
import type { Shelf } from '../../segments/shelf.js';
import { unavailable } from '../../exchange/run-command.js';

/** The file that marks a folder as that of one store. */
const IDENTITY = 'identity';
/** The file in which schedulers show that they are at work; see `rival-watch.ts`. */
const MARK = 'in-use';
export const SEGMENT = '.segment';

/** Browsing and selectors read a segment a chunk at a time, so the last few stay in memory for a moment. */
const [MOST_KEPT, KEPT_MS] = [4, 3000];

/** The cold store does not answer, refuses, or is not the one in use. */
export class ColdTrouble extends PenstockError {}

/** A segment is missing or damaged, in a store that does answer. */
export class LostSegment extends PenstockError {
  constructor(name: string, fault: 'missing' | 'damaged') {
    super('STORE_UNAVAILABLE', `The segment ${name} of the cold store is ${fault}`);
  }
}

export function markAsStore(shelf: Shelf, id: string): Promise<void> {
  return shelf.put(`${id}/${IDENTITY}`, [Buffer.from('This folder is a cold store of Penstock.\n')]);
}

/**
 * The cold store of one Redis. Redis holds the store's id, and the segments lie in the folder of that name. So no
 * process uses the wrong store, and two clusters that are given one place leave each other alone.
 */
export class ColdStore {
  private readonly keys: ReturnType<typeof coldStoreKeys>;
  private readonly kept = new Map<string, Promise<Page[]>>();
  /** The id whose folder this process has found. */
  private found: string | undefined;

  constructor(
    private readonly masters: Masters,
    redisPrefix: string,
    private readonly url: string | undefined,
    private readonly given: Shelf | undefined,
  ) {
    this.keys = coldStoreKeys(redisPrefix);
  }

  get isSet(): boolean {
    return this.given !== undefined;
  }

  get shelf(): Shelf {
    if (this.given) return this.given;
    throw new PenstockError(
      'CONFIGURATION',
      'This Redis has a cold store, and this process has none. Set PENSTOCK_COLD_STORE_URL as for the others',
    );
  }

  /** The id that Redis holds, if it has a cold store. */
  async id(): Promise<string | undefined> {
    const master = this.masters.of(this.keys.id);
    const reading = master.promptly(() => this.masters.client.get(this.keys.id));
    // The other shards go on with the store that has been found.
    return (
      (await reading.catch((cause: unknown) => (master.shard && this.found) || unavailable(cause, master))) ?? undefined
    );
  }

  /** Refuses any store but the one in use. One that does not answer is checked when it does, before its first use. */
  async adopt(logger: Logger): Promise<void> {
    const id = await this.id();
    if (id === undefined && !this.isSet) return;
    await this.folder().catch((error: unknown) => {
      if (hasCode(error, 'CONFIGURATION') || id === undefined) throw error;
      logger.warn({}, messageOf(error));
    });
  }

  /** Resolves with the id, if the store answers and is the one in use. */
  async folder(anew = false): Promise<string> {
    const id = (await this.id()) ?? (await this.register());
    if (id === this.found && !anew) return id;
    if (await this.asking(this.shelf.get(`${id}/${IDENTITY}`))) return (this.found = id);
    throw new ColdTrouble(
      'CONFIGURATION',
      `${this.url} is not the cold store in use, since it has no file ${id}/${IDENTITY}. ` +
        'Give every node and scheduler the same store; docs/cold-store.md says how to move or replace it',
    );
  }

  async write(name: string, pages: readonly Page[]): Promise<void> {
    await this.asking(this.shelf.put(await this.pathOf(name), packSegment(name, pages)));
  }

  async read(name: string): Promise<Page[]> {
    const bytes = await this.asking(this.shelf.get(await this.pathOf(name)));
    const pages = bytes && unpackSegment(name, bytes);
    if (pages) return pages;
    // Where a disk is not mounted, all its files seem to be missing.
    await this.folder(true);
    throw new LostSegment(name, bytes ? 'damaged' : 'missing');
  }

  /** As `read`, for one who will soon ask again. */
  readKeeping(name: string): Promise<Page[]> {
    const earlier = this.kept.get(name);
    if (earlier) return earlier;
    const [pages, forget] = [this.read(name), (): void => void this.kept.delete(name)];
    this.kept.set(name, pages);
    pages.then(() => setTimeout(forget, KEPT_MS).unref(), forget);
    if (this.kept.size > MOST_KEPT) this.kept.delete(this.kept.keys().next().value as string);
    return pages;
  }

  async delete(name: string): Promise<void> {
    await this.asking(this.shelf.delete(await this.pathOf(name)));
  }

  space(): ReturnType<Shelf['space']> {
    return this.asking(this.shelf.space());
  }

  /** Writes the store's mark anew, which shows that it takes writes. */
  async touch(): Promise<void> {
    await this.asking(markAsStore(this.shelf, await this.folder(true)));
  }

  /** Whether no segment may be deleted, since a backup is copying them or a copy of this Redis may need them. */
  async isHeld(): Promise<boolean> {
    const { hold, rival } = this.keys;
    const asking = this.masters.of(hold).promptly(() => this.masters.client.exists(hold, rival));
    // Where its shard is away, a backup may be running.
    return (await asking.catch(() => 1)) > 0;
  }

  /** Keeps all segments for `ms` from now. Resolves with whether they were being kept already. */
  async hold(ms: number): Promise<boolean> {
    return (await this.masters.client.set(this.keys.hold, '', 'PX', ms, 'GET').catch(unavailable)) !== null;
  }

  /** The store's mark, unless this Redis knows it. */
  async strangeMark(): Promise<string | undefined> {
    const mark = (await this.asking(this.shelf.get(`${await this.folder()}/${MARK}`)))?.toString();
    const isKnown = mark === undefined || (await this.masters.client.exists(this.keys.marks + mark).catch(unavailable));
    return isKnown ? undefined : mark;
  }

  async leaveMark(mark: string, knownForMs: number): Promise<void> {
    await this.masters.client.set(this.keys.marks + mark, '', 'PX', knownForMs).catch(unavailable);
    await this.asking(this.shelf.put(`${await this.folder()}/${MARK}`, [Buffer.from(mark)]));
  }

  /** Keeps all segments for `ms` from now. */
  async yieldToRival(ms: number): Promise<void> {
    await this.masters.client.set(this.keys.rival, '', 'PX', ms).catch(unavailable);
  }

  close(): void {
    this.given?.close();
  }

  private async pathOf(name: string): Promise<string> {
    return `${await this.folder()}/${name}${SEGMENT}`;
  }

  private asking<Result>(request: Promise<Result>): Promise<Result> {
    return request.catch((cause: PenstockError) => {
      throw new ColdTrouble(cause.code, `The cold store ${this.url} cannot be used: ${cause.message}`, { cause });
    });
  }

  /** Gives an id to a Redis that has none. The folder comes first, so that no id ever lacks one. */
  private async register(): Promise<string> {
    const [{ shelf }, id, master] = [this, this.found ?? randomBytes(8).toString('hex'), this.masters.of(this.keys.id)];
    if (!this.found) await this.asking(shelf.makeFolder(id).then(() => markAsStore(shelf, id)));
    const first = await master
      .patiently(() => master.confirmed((server) => server.set(this.keys.id, id, 'NX', 'GET')))
      .catch(unavailable);
    if (first && first !== id && id !== this.found) await shelf.delete(`${id}/${IDENTITY}`).catch(ignore);
    return first ?? id;
  }
}
