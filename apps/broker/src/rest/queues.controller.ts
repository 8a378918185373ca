import { Body, Controller, Delete, Get, HttpCode, Param, Post, Put, Query, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { detailsOf, type Access } from '#engine';
import { queue } from '#model';
import { noteChange } from '../http/auditing.js';
import { hangUpOf } from '../http/exchange-end.js';
import { Caller, Requires } from '../http/rights.js';
import { deleted, mailboxJson, mailboxSchema, type MailboxJson } from './mailboxes.js';
import { messageRoutes } from './message-routes.js';
import { destinationSettings, hostQuery, nextCursor, pageQuery, type HostQuery, type PageQuery } from './schemas.js';

const queueSchema = mailboxSchema.meta({ id: 'Queue' });
const queueList = z.object({ queues: z.array(queueSchema), cursor: nextCursor });
const declaration = z.strictObject({
  settings: destinationSettings.optional().describe("Replace the queue's own settings"),
});
const replayed = z.object({
  replayed: z.int(),
  skipped: z.int().describe('Left where they are: not dead letters, or their origin is gone or full'),
});

@ApiTags('queues')
@Controller('v1/queues')
export class QueuesController extends messageRoutes(queue) {
  @Get()
  @Requires('monitor')
  @ApiOperation({ summary: 'List the queues, by name' })
  @ApiOkResponse({ standardSchema: queueList })
  async list(
    @Caller() access: Access,
    @Query({ schema: pageQuery }) query: PageQuery,
  ): Promise<z.infer<typeof queueList>> {
    const { mailboxes, cursor } = await this.engine.administration(access).list('queue', query.limit, query.cursor);
    return { queues: mailboxes.map(mailboxJson), cursor };
  }

  @Get(':name')
  @Requires('monitor')
  @ApiOperation({ summary: "Count a queue's messages and consumers" })
  @ApiOkResponse({ standardSchema: queueSchema })
  async describe(
    @Param('name') name: string,
    @Caller() access: Access,
    @Query({ schema: hostQuery }) _query: HostQuery,
  ): Promise<MailboxJson> {
    return mailboxJson(await this.engine.administration(access).describe(queue(name)));
  }

  @Put(':name')
  @Requires('administer')
  @ApiOperation({ summary: 'Create a queue (201), or change its settings (200)' })
  @ApiOkResponse({ standardSchema: queueSchema })
  async declare(
    @Param('name') name: string,
    @Caller() access: Access,
    @Query({ schema: hostQuery }) _query: HostQuery,
    @Body({ schema: declaration }) { settings }: z.infer<typeof declaration>,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<MailboxJson> {
    noteChange(access, { details: detailsOf(settings) });
    if (await this.engine.administration(access).declareQueue(name, settings)) void reply.status(201);
    return this.describe(name, access, _query);
  }

  @Delete(':name')
  @Requires('administer')
  @ApiOperation({ summary: 'Delete a queue with its messages, and end its consumers' })
  @ApiOkResponse({ standardSchema: deleted })
  async delete(
    @Param('name') name: string,
    @Caller() access: Access,
    @Query({ schema: hostQuery }) _query: HostQuery,
  ): Promise<z.infer<typeof deleted>> {
    return { deleted: await this.engine.administration(access).delete(queue(name)) };
  }

  @Post(':name/replay')
  @Requires('administer')
  @HttpCode(200)
  @ApiOperation({ summary: 'Move dead letters back to the queue or subscription that each came from' })
  @ApiOkResponse({ standardSchema: replayed })
  async replay(
    @Param('name') name: string,
    @Caller() access: Access,
    @Query({ schema: hostQuery }) _query: HostQuery,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<z.infer<typeof replayed>> {
    const { done, skipped } = await this.engine.administration(access).replay(name, hangUpOf(reply));
    return { replayed: done, skipped };
  }
}
