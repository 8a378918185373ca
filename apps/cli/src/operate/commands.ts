import type { Command } from 'commander';
import { verb, type BrokerFlags } from '../common/flags.js';
import { addAuditCommand } from './audit.js';
import { addBenchCommand } from './bench.js';
import { addDirectoryCommands } from './definitions.js';
import { addHistoryCommands } from './history.js';
import { addMailboxCommands } from './mailboxes.js';
import { addVirtualHostCommands } from './partitions.js';
import { addClientCommands } from './reports.js';
import { addRetainedCommands } from './retained.js';
import { addScheduleCommands } from './schedules.js';
import { addTopCommand } from './top.js';

export function addOperatorCommands(program: Command): void {
  addMailboxCommands(program);
  addRetainedCommands(program);
  addScheduleCommands(program);
  addHistoryCommands(program);
  addClientCommands(program);
  addAuditCommand(program);
  addVirtualHostCommands(program);
  addDirectoryCommands(program);
  addTopCommand(program);
  // It loads the store, which would slow the start of every other command.
  verb(program, 'doctor', 'check a running broker, its Redis and its scheduler').action(async (flags: BrokerFlags) =>
    (await import('./doctor.js')).doctor(flags),
  );
  addBenchCommand(program);
}
