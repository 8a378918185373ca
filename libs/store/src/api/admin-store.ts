import type { OnChange } from '#model';
import { tellingReplaced, type OnReplaced } from '../codec/replacement.js';
import { compileRule, ruleKey } from '../codec/rules.js';
import type { WantedSchedule } from '../contract/host-records.js';
import type { Intervened } from '../contract/operations.js';
import { HOME, type Rooms } from '../contract/partitions.js';
import { numberIn, priorityIn, type MessageKey } from '../contract/reference.js';
import type {
  BulkProgress,
  DefinitionChanges,
  Intervention,
  MessageState,
  Revised,
  WalkPosition,
} from '../contract/administering.js';
import type { SubscriptionDefinition } from '../contract/routes.js';
import type { DestinationSettings, SettingsRule } from '../contract/settings.js';
import type { Router } from '../partitions/router.js';
import { topicOf } from '../partitions/subjects.js';
import type { ColdHosts } from './cold/cold-hosts.js';
import { Relocator } from './relocating.js';

/** What an administrator can change in a virtual host. These take their turn among the node's other operations. */
export class AdminStore {
  constructor(
    private readonly router: Router,
    private readonly cold: ColdHosts,
  ) {}

  /** Makes a queue or, with a definition, a subscription. Resolves with whether it is new. */
  declare(
    address: string,
    settings: Partial<DestinationSettings> | undefined,
    definition?: SubscriptionDefinition,
    onChange?: OnChange,
    onReplaced?: OnReplaced,
  ): Promise<boolean> {
    const traits = { endsBatch: !!definition, weight: 2 };
    return tellingReplaced(
      this.router.submit(['declare', address, settings, definition, onChange], traits),
      onReplaced,
    );
  }

  /** Resolves with the number of messages deleted. */
  delete(address: string, options: { ifUnused: boolean }): Promise<number> {
    return this.router.submit(['delete', address, options.ifUnused], { endsBatch: true });
  }

  pause(address: string, paused: boolean): Promise<unknown> {
    return this.router.submit(['pause', address, paused]);
  }

  /** Moves a queue, or a topic with its subscriptions, to a partition. Resolves with whether it lay in another. */
  relocate(address: string, partition: number): Promise<boolean> {
    return new Relocator(this.router, this.cold.scripts).relocate(address, partition);
  }

  /** Closes a client's connection, on whichever node it is. Resolves with whether there was one. */
  disconnect(connection: string): Promise<boolean> {
    return this.router.submit(['disconnect', connection], { weight: 4 });
  }

  /** Acts on those of the messages that are still in one of `states`. A move needs a `target`. */
  async intervene(
    address: string,
    keys: readonly MessageKey[],
    states: readonly MessageState[],
    action: Intervention,
    target?: string,
  ): Promise<BulkProgress> {
    const [total, wanted] = [{ done: 0, skipped: 0 }, Object.fromEntries(states.map((state) => [state, true]))];
    for (let left = keys; ;) {
      const messages = left.flatMap((key) => [priorityIn(key), numberIn(key)]);
      const traits = { weight: 2 * left.length + 1 };
      const step = await this.withRooms((rooms) =>
        this.router.submit(['intervene', address, messages, wanted, action, target, rooms], traits),
      );
      [total.done, total.skipped, left] = [
        total.done + step.done,
        total.skipped + step.skipped,
        left.slice(step.passed),
      ];
      if (!step.stub) return total;
      await (await this.cold.around(address)).bringBack(step.stub);
    }
  }

  /** Discards the messages of segments that are missing or damaged; see `ColdHost.giveUp`. */
  async giveUp(address: string, segment?: string): Promise<{ segments: string[]; discarded: number }> {
    return (await this.cold.around(address)).giveUp(address, segment);
  }

  purge(address: string, signal?: AbortSignal): Promise<BulkProgress> {
    return this.interveneInAll(address, 'delete', signal);
  }

  replay(address: string, signal?: AbortSignal): Promise<BulkProgress> {
    return this.interveneInAll(address, 'replay', signal);
  }

  /** Stores or, with no value, removes a catalog entry. Resolves with whether there was one. */
  put(key: string, value?: object): Promise<boolean> {
    return this.router.submit(['put', key, value]);
  }

  /** As `put`, if the stored entry is the revision before, and every node hears at once. Resolves with whether it did. */
  revise(key: string, value?: Revised): Promise<boolean> {
    return this.router.submit(['revise', key, value]);
  }

  /** Stores or deletes a schedule, if the stored one has this revision or, with none, is absent. Resolves with whether so. */
  reviseSchedule(name: string, revision: string | undefined, wanted: WantedSchedule | undefined): Promise<boolean> {
    return this.router.submit(['revise_schedule', name, revision ?? false, wanted], {
      bytes: wanted?.json.length ?? 0,
    });
  }

  /** Adds an entry to the audit trail. It waits out an outage, since its change has been made. */
  audit(json: string): Promise<unknown> {
    return this.router.submit(['audit', json], { essential: true });
  }

  async define(changes: DefinitionChanges): Promise<void> {
    const { home, layout } = this.router;
    const rules = changes.rules.map((rule) => ({ key: ruleKey(rule), value: compileRule(rule) }));
    const placed = (wanted: (typeof changes.mailboxes)[number], topics: Set<string>) => {
      const topic = topicOf(wanted.definition);
      if (topic !== undefined) topics.add(topic);
      const wish = wanted.definition
        ? { topic, routes: layout.hasRoutesAtHome(topic ?? '') }
        : { partition: wanted.own?.partition };
      return { ...wanted, wish };
    };
    await home.submitLate(
      ({ topics }) => [
        'define',
        { ...changes, rules, mailboxes: changes.mailboxes.map((each) => placed(each, topics)) },
      ],
      { endsBatch: true, weight: changes.mailboxes.length + 1 },
    );
    await this.inEffect();
  }

  setRule(rule: SettingsRule): Promise<boolean> {
    return this.changeRule(ruleKey(rule), compileRule(rule));
  }

  deleteRule(rule: Omit<SettingsRule, 'settings'>): Promise<boolean> {
    return this.changeRule(ruleKey(rule), undefined);
  }

  private async changeRule(key: string, rule: object | undefined): Promise<boolean> {
    const existed = await this.router.submit(['set_rule', key, rule], { endsBatch: true });
    await this.inEffect();
    return existed;
  }

  /** Resolves once the rules or definitions that home has just taken hold in every partition that answers. */
  private async inEffect(): Promise<void> {
    const { router } = this;
    const { home, courier, exchanges } = router.partitions;
    await router.partitions.mailOf(HOME);
    await home.adjusted();
    if (!router.isDivided) return;
    await courier.carryFromHome();
    await router.caughtUp();
    await Promise.allSettled(exchanges.map((exchange) => exchange.adjusted()));
  }

  /** An action skips what would go to another partition until it is told how much fits there, and is then repeated. */
  private async withRooms(act: (rooms: Rooms) => Promise<Intervened>): Promise<Intervened> {
    const rooms: Rooms = {};
    for (let done = 0; ;) {
      const { elsewhere, ...step } = await act(rooms);
      done += step.done;
      if (!elsewhere) return { ...step, done };
      const ask = async (address: string) => (rooms[address] = await this.router.submit(['room', address]));
      await Promise.all([...Object.keys(rooms), ...elsewhere].map(ask));
    }
  }

  /** One chunk a call, so that other traffic goes on in between. `signal` stops it after a chunk. */
  private async interveneInAll(
    address: string,
    action: 'delete' | 'replay',
    signal?: AbortSignal,
  ): Promise<BulkProgress> {
    const total = { done: 0, skipped: 0 };
    let position: WalkPosition | undefined;
    do {
      const step = await this.withRooms((rooms) =>
        this.router.submit(['intervene_all', address, action, position, rooms]),
      );
      [total.done, total.skipped, position] = [total.done + step.done, total.skipped + step.skipped, step.position];
      if (step.stub) await (await this.cold.around(address)).bringBack(step.stub);
    } while (position && !signal?.aborted);
    return total;
  }
}
