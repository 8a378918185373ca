import { Body, Controller, Delete, Get, HttpCode, Param, Post, Put, Query, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { detailsOf, seek, type Access, type MailboxReport } from '#engine';
import type { MailboxName, Sought } from '#model';
import { noteChange } from '../http/auditing.js';
import { Caller, Requires } from '../http/rights.js';
import { deleted, mailboxJson, mailboxSchema } from './mailboxes.js';
import { messageRoutes } from './message-routes.js';
import { destinationSettings, hostQuery, nextCursor, pageQuery, type PageQuery } from './schemas.js';

const owner = { clientId: z.string().min(1).optional().describe('For a private subscription; a global one has none') };
const ownerQuery = hostQuery.extend(owner);
type OwnerQuery = z.infer<typeof ownerQuery>;

const time = z.string().describe('`now`, `earliest`, or an ISO time with its zone');
const start = z
  .object({
    at: z.string().describe('An ISO time'),
    notice: z.string().optional().describe('Where the history does not reach back to the time asked for'),
  })
  .meta({ id: 'ReplayStart' });
const seeking = z.strictObject({ to: time });
const sought = z.object({ discarded: z.int().describe('The messages that it had, those in flight among them'), start });

const declaration = z.strictObject({
  topic: z.string().describe('A name or a pattern'),
  selector: z.string().optional(),
  shared: z.boolean().default(true),
  noLocal: z.boolean().optional(),
  startAt: time.optional(),
  onChange: z
    .enum(['refuse', 'replace', 'update'])
    .default('refuse')
    .describe('Where it exists with another topic or selector: `replace` discards its messages, `update` keeps them'),
  settings: destinationSettings.optional(),
});

const subscriptionSchema = mailboxSchema
  .extend({ ...owner, topic: z.string(), selector: z.string().optional(), shared: z.boolean(), noLocal: z.boolean() })
  .meta({ id: 'Subscription' });
type SubscriptionJson = z.infer<typeof subscriptionSchema>;
const declared = subscriptionSchema.extend({ start: start.optional() });
const subscriptionList = z.object({ subscriptions: z.array(subscriptionSchema), cursor: nextCursor });

function named(name: string, { clientId }: OwnerQuery): MailboxName {
  return { kind: 'subscription', name, clientId };
}

function subscriptionJson(report: MailboxReport): SubscriptionJson {
  const { topic = '', selector, shared = false, noLocal } = report.definition ?? {};
  const clientId = 'clientId' in report.mailbox ? report.mailbox.clientId : undefined;
  return { ...mailboxJson(report), clientId, topic, selector, shared, noLocal: noLocal !== undefined };
}

@ApiTags('subscriptions')
@Controller('v1/subscriptions')
export class SubscriptionsController extends messageRoutes(named, owner) {
  @Get()
  @Requires('monitor')
  @ApiOperation({ summary: 'List the durable subscriptions' })
  @ApiOkResponse({ standardSchema: subscriptionList })
  async list(
    @Caller() access: Access,
    @Query({ schema: pageQuery }) query: PageQuery,
  ): Promise<z.infer<typeof subscriptionList>> {
    const { mailboxes, cursor } = await this.engine
      .administration(access)
      .list('subscription', query.limit, query.cursor);
    return { subscriptions: mailboxes.map(subscriptionJson), cursor };
  }

  @Get(':name')
  @Requires('messaging')
  @ApiOperation({ summary: 'Describe a durable subscription' })
  @ApiOkResponse({ standardSchema: subscriptionSchema })
  async describe(
    @Param('name') name: string,
    @Caller() access: Access,
    @Query({ schema: ownerQuery }) query: OwnerQuery,
  ): Promise<SubscriptionJson> {
    return subscriptionJson(await this.engine.administration(access).describe(named(name, query)));
  }

  @Put(':name')
  @Requires('messaging')
  @ApiOperation({ summary: 'Create a durable subscription (201), or confirm or change it (200)' })
  @ApiOkResponse({ standardSchema: declared })
  async declare(
    @Param('name') name: string,
    @Caller() access: Access,
    @Query({ schema: ownerQuery }) query: OwnerQuery,
    @Body({ schema: declaration }) body: z.infer<typeof declaration>,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<z.infer<typeof declared>> {
    const administration = this.engine.administration(access);
    noteChange(access, { details: detailsOf(body) });
    const { isNew, ...started } = await administration.declareSubscription({ ...body, name, clientId: query.clientId });
    if (isNew) void reply.status(201);
    return { ...(await this.describe(name, access, query)), ...started };
  }

  @Post(':name/seek')
  @Requires('messaging')
  @HttpCode(200)
  @ApiOperation({ summary: "Drop its messages, and go on from a time in its topic's history" })
  @ApiOkResponse({ standardSchema: sought })
  async seek(
    @Param('name') name: string,
    @Caller() access: Access,
    @Query({ schema: ownerQuery }) { clientId }: OwnerQuery,
    @Body({ schema: seeking }) { to }: z.infer<typeof seeking>,
  ): Promise<Sought> {
    const answer = await seek(access, { kind: 'subscription', name, clientId }, to);
    noteChange(access, { details: detailsOf({ to }), count: answer.discarded });
    return answer;
  }

  @Delete(':name')
  @Requires('messaging')
  @ApiOperation({ summary: 'Delete a durable subscription that has no consumer and no unsettled message' })
  @ApiOkResponse({ standardSchema: deleted })
  async delete(
    @Param('name') name: string,
    @Caller() access: Access,
    @Query({ schema: ownerQuery }) query: OwnerQuery,
  ): Promise<z.infer<typeof deleted>> {
    return { deleted: await this.engine.administration(access).delete(named(name, query)) };
  }
}
