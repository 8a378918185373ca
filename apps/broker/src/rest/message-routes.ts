import { Delete, Get, HttpCode, Inject, Param, Post, Query, Res, type Type } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import type { Settings } from '#config';
import { Broker, browse, type Access } from '#engine';
import { ignore, type MailboxName } from '#model';
import { EngineServices } from '../core/engine-services.js';
import { SETTINGS } from '../core/tokens.js';
import { hangUpOf, onceOver } from '../http/exchange-end.js';
import { Caller, Requires } from '../http/rights.js';
import { browseQuery } from './mailboxes.js';
import { messageJson, messageSchema } from './message-output.js';
import { DAY_MS, hostQuery, nextCursor, queryInt, type HostQuery } from './schemas.js';

const receiveQuery = hostQuery.extend({
  max: queryInt(1, 1000).default(1),
  waitMs: queryInt(0, 120_000).default(0).describe('How long to wait for a first message'),
  leaseMs: queryInt(100, DAY_MS).optional().describe('30 s unless the broker is set otherwise'),
  acknowledge: z.enum(['lease', 'pre']).default('lease').describe('With `pre`, messages are gone once returned'),
  selector: z.string().optional(),
});

const received = z.object({ messages: z.array(messageSchema) });
const browsed = received.extend({ cursor: nextCursor });
const purged = z.object({ purged: z.int() });

interface Owner {
  readonly clientId?: string | undefined;
}

/**
 * The base of the controller for one kind of mailbox, with the routes that receive, browse and purge its messages.
 * `owner` has the query parameters that name a mailbox of that kind, beside its name.
 */
export function messageRoutes(
  named: (name: string, owner: Owner) => MailboxName,
  owner: z.ZodRawShape = {},
): Type<{ readonly engine: EngineServices }> {
  class MessageRoutes {
    constructor(
      readonly engine: EngineServices,
      private readonly broker: Broker,
      @Inject(SETTINGS) private readonly settings: Settings,
    ) {}

    @Post(':name/receive')
    @Requires('messaging', { audited: false })
    @HttpCode(200)
    @ApiOperation({ summary: 'Receive messages, waiting for the first if need be' })
    @ApiOkResponse({ standardSchema: received })
    async receive(
      @Param('name') name: string,
      @Caller() access: Access,
      @Query({ schema: receiveQuery.extend(owner) }) query: z.infer<typeof receiveQuery> & Owner,
      @Res({ passthrough: true }) reply: FastifyReply,
    ): Promise<z.infer<typeof received>> {
      const { max, waitMs, selector, acknowledge, leaseMs = this.settings.restLeaseMs } = query;
      const { draining } = this.broker;
      const wait = new AbortController();
      const stopWaiting = (): void => wait.abort();
      onceOver(reply.raw, stopWaiting);
      draining.addEventListener('abort', stopWaiting, { signal: wait.signal });

      const leases = this.broker.leases(access);
      const options = {
        max,
        waitMs,
        selector,
        leaseMs: acknowledge === 'pre' ? undefined : leaseMs,
        signal: wait.signal,
      };
      const messages = await leases.receive(named(name, query), options);
      // The caller hung up before it saw the messages, so they go back without costing an attempt.
      if (reply.raw.req.socket.destroyed)
        await leases
          .settle(
            messages.flatMap(({ lease }) => lease ?? []),
            { kind: 'release' },
          )
          .catch(ignore);
      return { messages: messages.map(({ envelope, delivery, lease }) => messageJson(envelope, delivery, lease)) };
    }

    @Get(':name/messages')
    @Requires('messaging')
    @ApiOperation({ summary: 'Browse the ready messages in delivery order, changing nothing' })
    @ApiOkResponse({ standardSchema: browsed })
    async browse(
      @Param('name') name: string,
      @Caller() access: Access,
      @Query({ schema: browseQuery.extend(owner) }) query: z.infer<typeof browseQuery> & Owner,
    ): Promise<z.infer<typeof browsed>> {
      const { messages, cursor } = await browse(access, named(name, query), query);
      return { messages: messages.map((message) => messageJson(message.envelope, message)), cursor };
    }

    @Delete(':name/messages')
    @Requires('administer')
    @ApiOperation({ summary: 'Purge the ready and scheduled messages; those in flight stay' })
    @ApiOkResponse({ standardSchema: purged })
    async purge(
      @Param('name') name: string,
      @Caller() access: Access,
      @Query({ schema: hostQuery.extend(owner) }) query: HostQuery & Owner,
      @Res({ passthrough: true }) reply: FastifyReply,
    ): Promise<z.infer<typeof purged>> {
      return { purged: await this.engine.administration(access).purge(named(name, query), hangUpOf(reply)) };
    }
  }
  return MessageRoutes;
}
