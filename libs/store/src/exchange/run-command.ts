import { messageOf, PenstockError } from '#model';
import { unlessRefused } from '../codec/refusals.js';
import type { CommandName, CommandRequest, CommandResult } from '../contract/commands.js';
import type { HostScript, ScriptReply } from '../script/script.js';

/** Why a call to Redis failed, in a user's words. */
export function reasonOf(cause: unknown): string {
  return messageOf(cause).startsWith("Stream isn't writeable") ? 'not connected' : messageOf(cause);
}

export function unavailable(cause: unknown, place?: Pick<HostScript, 'naming'>): never {
  if (messageOf(cause).startsWith('OOM')) unlessRefused({ refused: 'memory' });
  const why = reasonOf(cause);
  const problem = `Redis is unavailable (${place?.naming(why) ?? why}). Try again once it is back`;
  throw new PenstockError('STORE_UNAVAILABLE', problem, { cause });
}

/** Resolves with a command's reply. Throws its refusal, or says that Redis is unavailable. */
export async function replyOf<Result>(
  script: HostScript,
  running: Promise<ScriptReply<Result>>,
): Promise<ScriptReply<Result>> {
  const reply = await running.catch((cause: unknown) => unavailable(cause, script));
  unlessRefused(reply.result);
  return reply;
}

/** Runs a command outside a node's sequence, so it must be safe to repeat. Throws its refusal. */
export function runCommand<Name extends CommandName>(
  script: HostScript,
  command: Name,
  request: CommandRequest<Name>,
): Promise<ScriptReply<CommandResult<Name>>> {
  return replyOf(script, script.run(command, request));
}

/** As `runCommand`, and gives up on a shard that has gone silent. */
export function askPromptly<Name extends CommandName>(
  script: HostScript,
  command: Name,
  request: CommandRequest<Name>,
): Promise<ScriptReply<CommandResult<Name>>> {
  // A cluster client repeats a routed command on any master, which could be a frozen one.
  const running = script.promptly(() =>
    script.shard === undefined ? script.run(command, request) : script.runViewing(command, request, 'unconfirmed'),
  );
  return replyOf(script, running);
}

/** As `runCommand`, and resolves once the replicas have what it wrote. */
export function writeCommand<Name extends CommandName>(
  script: HostScript,
  command: Name,
  request: CommandRequest<Name>,
  bodies: readonly Buffer[] = [],
): Promise<ScriptReply<CommandResult<Name>>> {
  return replyOf(script, script.runViewing(command, request, 'confirmed', bodies));
}
