import { Module } from '@nestjs/common';
import { BridgesController } from './bridges.controller.js';
import { DefinitionsController } from './definitions.controller.js';
import { DirectoryController } from './directory.controller.js';
import { LeasesController } from './leases.controller.js';
import { PoliciesController } from './policies.controller.js';
import { QueuesController } from './queues.controller.js';
import { RelocationController } from './relocation.controller.js';
import { RetainedController } from './retained.controller.js';
import { SchedulesController } from './schedules.controller.js';
import { SendController } from './send.controller.js';
import { SettingsController } from './settings.controller.js';
import { SubscriptionsController } from './subscriptions.controller.js';
import { UsersController } from './users.controller.js';
import { VirtualHostsController } from './vhosts.controller.js';

/** The routes for messaging and administration. */
@Module({
  controllers: [
    SendController,
    QueuesController,
    SubscriptionsController,
    LeasesController,
    RetainedController,
    SchedulesController,
    DirectoryController,
    SettingsController,
    VirtualHostsController,
    RelocationController,
    BridgesController,
    UsersController,
    PoliciesController,
    DefinitionsController,
  ],
})
export class RestModule {}
