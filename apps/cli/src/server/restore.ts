import { closeSync, existsSync, mkdtempSync, openSync, readSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createLogger, loadSettings, withRedisUrl, type Settings } from '#config';
import { counted, messageOf, PenstockError } from '#model';
import { AnyRedis, DEFAULT_VHOST, describeRedis, hostKeys, openShelf, replicasKey, Store } from '#store';
import { restoreAllSegments, restoreSegments, type RestoredSegments, type StoreSettings } from '#store';
import { confirm } from '../common/confirm.js';
import { note } from '../common/output.js';
import { copyToNew, flush, segmentsOf, snapshotOf, snapshotsOf } from './backup-files.js';
import type { BackupFlags } from './backup.js';
import { ask, DataFolder, LOG } from './data-folder.js';
import { coldStoreOfUp, onPrivateRedis, runningRedis, startPrivateRedis, type PrivateRedis } from './private-redis.js';

type RestoreFlags = BackupFlags & { readonly prune?: boolean };

/** Redis would run anything but a snapshot as a list of commands. */
function checkIsSnapshot(file: string): void {
  const start = Buffer.alloc(6);
  const descriptor = openSync(file, 'r');
  readSync(descriptor, start);
  closeSync(descriptor);
  if (!/^(?:REDIS|VALKEY)/.test(start.toString())) throw new Error('it is not a file that "penstock backup" wrote');
}

/** Has a Redis of its own load the file, which checks all of it and turns it into an append-only log. */
async function load(file: string, folder: DataFolder): Promise<PrivateRedis> {
  checkIsSnapshot(file);
  await copyToNew(file, join(folder.path, 'appendonly.aof'));
  return startPrivateRedis(folder);
}

/** Runs `use` on a trial Redis that has all the backup's snapshots, and its segments in the cold store. */
async function onTrial(
  file: string,
  trial: DataFolder,
  settings: Settings,
  use?: (there: StoreSettings) => Promise<void>,
): Promise<RestoredSegments | undefined> {
  const shards = Number(/-of-(\d+)$/.exec(existsSync(file) ? '' : (snapshotsOf(file)[0] ?? ''))?.[1] ?? 1);
  const refuse = (cause: unknown): never => {
    throw new PenstockError('INVALID_ARGUMENT', `Cannot restore ${file}, so nothing was changed: ${messageOf(cause)}`);
  };
  const redis = await load(snapshotOf(file, 1, shards), trial).catch(refuse);
  const at = ({ socketPath }: PrivateRedis): Settings & StoreSettings => ({
    ...onPrivateRedis(settings, socketPath),
    ...(settings.redisUrl !== undefined && { coldStoreUrl: settings.coldStoreUrl, redisPassword: undefined }),
  });
  const check = async (): Promise<RestoredSegments | undefined> => {
    for (let shard = 2; shard <= shards; shard++) {
      const other = await load(snapshotOf(file, shard, shards), new DataFolder(join(trial.dataDir, String(shard))));
      const merge = (into: AnyRedis): Promise<void> => AnyRedis.during(at(other), (from) => into.copyFrom(from));
      await AnyRedis.during(at(redis), merge).finally(() => other.stop());
    }
    const { redisPrefix } = settings;
    const found = await ask(redis.socketPath, `EXISTS ${JSON.stringify(hostKeys(redisPrefix, DEFAULT_VHOST).meta)}`);
    if (!found?.startsWith(':1')) throw new Error(`it holds no data of Penstock with the redisPrefix "${redisPrefix}"`);
    // The replicas of the original are none of the copy's.
    await ask(redis.socketPath, `DEL ${JSON.stringify(replicasKey(redisPrefix))}`);
    const store = await Store.open({ ...at(redis), minReplicas: 0 }, createLogger(settings));
    return restoreSegments(store, resolve(segmentsOf(file))).finally(() => store.close());
  };
  try {
    const segments = await check().catch(refuse);
    await use?.(at(redis));
    return segments;
  } finally {
    await redis.stop();
  }
}

/** What was there is kept beside it. */
async function restorePrivate(
  file: string,
  settings: Settings,
  flags: RestoreFlags,
): Promise<RestoredSegments | undefined> {
  const folder = new DataFolder(resolve(settings.dataDir));
  if (await runningRedis(folder)) await (await startPrivateRedis(folder)).stop();
  const held = await folder.lock();
  const [log, trial] = [join(folder.path, LOG), new DataFolder(mkdtempSync(join(folder.path, 'restoring-')))];
  try {
    const segments = await onTrial(file, trial, settings);
    if (existsSync(log)) {
      await confirm(flags, `Replace the data in ${folder.dataDir} with ${file}?`);
      const kept = join(folder.path, `before-restore-${new Date().toISOString().replaceAll(':', '')}`);
      renameSync(log, kept);
      note(`The earlier data is kept in ${kept}.`);
    }
    renameSync(join(trial.path, LOG), log);
    flush(folder.path);
    note(`Restored ${file} to ${folder.dataDir}.`);
    return segments;
  } finally {
    rmSync(trial.dataDir, { recursive: true, force: true });
    held.close();
  }
}

/** It replaces Penstock's keys, and leaves any others alone. */
function restoreInto(
  file: string,
  settings: Settings & StoreSettings,
  flags: RestoreFlags,
): Promise<RestoredSegments | undefined> {
  const name = describeRedis(settings.redisUrl);
  return AnyRedis.during(settings, async (target) => {
    if (await target.isInUse())
      throw new PenstockError('IN_USE', `Stop the nodes and schedulers that use ${name} first`);
    const replace = async (source: AnyRedis): Promise<void> => {
      await target.checkTakesFrom(source).catch((cause: unknown) => {
        const remedy =
          'The redis-server on PATH must be no newer than that Redis, and the user must be allowed RESTORE';
        throw new PenstockError(
          'CONFIGURATION',
          `${name} takes no keys, so nothing was changed: ${messageOf(cause)}. ${remedy}`,
        );
      });
      if (await target.hasKeys())
        await confirm(flags, `Replace Penstock's data in ${name} with ${file}? It is not kept.`);
      await target.deleteKeys();
      await target.copyFrom(source);
      note(`Restored ${file} to ${name}.`);
    };
    const trial = new DataFolder(mkdtempSync(join(tmpdir(), 'penstock-restoring-')));
    return onTrial(file, trial, settings, (there) => AnyRedis.during(there, replace)).finally(() =>
      rmSync(trial.dataDir, { recursive: true, force: true }),
    );
  });
}

async function restoreOnlySegments(file: string, settings: Settings): Promise<void> {
  const url = settings.redisUrl === undefined ? coldStoreOfUp(settings) : settings.coldStoreUrl;
  if (url === undefined)
    throw new PenstockError('CONFIGURATION', 'Give the --cold-store-url to restore the segments to');
  const shelf = await openShelf(url);
  try {
    note(`Restored ${counted(await restoreAllSegments(shelf, resolve(segmentsOf(file))), 'segment')} to ${url}.`);
  } catch (cause) {
    throw new PenstockError('INVALID_ARGUMENT', `Cannot restore the segments of ${file}: ${messageOf(cause)}`);
  } finally {
    shelf.close();
  }
}

/** Replaces a stopped broker's data with a backup that has proved whole. */
export async function restore(file: string, flags: RestoreFlags): Promise<void> {
  const settings = loadSettings(flags);
  if (flags.segmentsOnly) return restoreOnlySegments(file, settings);
  const segments = await (settings.redisUrl === undefined
    ? restorePrivate(file, settings, flags)
    : restoreInto(file, withRedisUrl(settings), flags));
  if (!segments?.spare) return;
  const spare = `${counted(segments.spare, 'segment')} that only the earlier data needs`;
  if (flags.prune) await segments.prune();
  note(flags.prune ? `Deleted ${spare}.` : `The cold store keeps ${spare}. A restore with --prune deletes those.`);
}
