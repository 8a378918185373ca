import type { Redis } from 'ioredis';
import { messageOf } from '#model';

/** Fields of INFO, or values of CONFIG GET, by name. */
export type Fields = Readonly<Partial<Record<string, string>>>;

export async function serverInfo(server: Redis, ...section: string[]): Promise<Fields> {
  const text = await server.info(...section);
  return Object.fromEntries(
    Array.from(text.matchAll(/^(\w+):(.*?)\r?$/gm), ([, name = '', value = '']) => [name, value]),
  );
}

/** A replica reports once a second, and INFO gives the time since in whole seconds. */
const MOST_LAG = 1;

/** A replica as its master sees it. */
export interface Link {
  readonly address: string;
  readonly copying: boolean;
  readonly answering: boolean;
}

/** A backup by `redis-cli --rdb` is listed too, with port 0, and is left out. */
export function linksIn(info: Fields): Link[] {
  return Object.keys(info)
    .filter((name) => /^slave\d+$/.test(name) && !info[name]?.includes(',port=0,'))
    .map((name) => {
      const link = new URLSearchParams(info[name]?.replaceAll(',', '&'));
      // A replica is online while it still loads its copy, but has then acknowledged nothing.
      const copying = link.get('state') !== 'online' || link.get('offset') === '0';
      const answering = !copying && Number(link.get('lag')) <= MOST_LAG;
      return { address: `${link.get('ip')}:${link.get('port')}`, copying, answering };
    });
}

/** Reads a reply in which names and values alternate. */
export function fieldsIn(reply: readonly string[]): Fields {
  return Object.fromEntries(reply.flatMap((name, index) => (index % 2 === 0 ? [[name, reply[index + 1]]] : [])));
}

/** Whether the server lacks a command or denies it, as opposed to failing for the moment. */
export function isDenial(error: unknown): boolean {
  return /^(?:NOPERM|ERR) /.test(messageOf(error));
}

/** The settings that decide when the append-only file is synced. Empty where the server denies CONFIG. */
export async function fsyncConfig(server: Redis): Promise<Fields> {
  try {
    return fieldsIn((await server.config('GET', '*appendfsync*')) as string[]);
  } catch (error) {
    if (isDenial(error)) return {};
    throw error;
  }
}
