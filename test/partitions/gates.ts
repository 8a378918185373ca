import { deferred, ignore } from '#model';
import { DEFAULT_VHOST } from '#store';

const PHASES = new Set(['prepare', 'decide', 'finish']);

/** Holds up an engine's calls to Redis, and their answers, at a chosen step. A step reads as in "prepare 2". */
export class Gates {
  private closed = new Set<string>();
  private opening = deferred();
  private plan: { steps: string[]; reached: () => void } | undefined;
  private held = new Map<string, () => void>();

  constructor(engine, partitions: number) {
    const { scripts } = engine.broker.store.host(DEFAULT_VHOST);
    for (let partition = 0; partition < partitions; partition++) {
      const script = scripts.at(partition);
      const [exchange, runViewing] = [script.exchange.bind(script), script.runViewing.bind(script)];
      script.exchange = (request, ...rest) => {
        const names = request.operations.map(([name]) => name);
        const phase = names.find((name) => PHASES.has(name)) ?? names.find((name) => name === 'visit');
        return this.pass(phase && `${phase} ${partition}`, () => exchange(request, ...rest));
      };
      script.runViewing = (...request) => this.pass(request[0], () => runViewing(...request));
    }
  }

  /** Lets only these steps of a two-phase commit through. Resolves once they are done, and the node stands still. */
  freezeAfter(steps: readonly string[]): Promise<void> {
    return new Promise((reached) => (this.plan = { steps: [...steps], reached }));
  }

  /** Keeps back a step or a command, while all else goes on. Resolves once the node has got to it. */
  hold(step: string): Promise<void> {
    this.closed.add(step);
    return new Promise((reached) => this.held.set(step, reached));
  }

  freeze(reached = ignore): void {
    this.closed.add('all');
    reached();
  }

  open(): void {
    [this.plan, this.closed] = [undefined, new Set()];
    this.opening.resolve();
    this.opening = deferred();
  }

  private async pass(step: string | undefined, call): Promise<unknown> {
    const plan = PHASES.has(step?.split(' ')[0]) ? this.plan : undefined;
    if (plan?.steps.length === 0) this.freeze(plan.reached);
    this.held.get(step)?.();
    if (this.closed.has('all') || this.closed.has(step) || (plan && !plan.steps.includes(step))) {
      await this.opening.promise;
      return call();
    }
    const answer = await call();
    if (answer.result.status === 'ok') plan?.steps.splice(plan.steps.indexOf(step), 1);
    if (plan?.steps.length === 0) this.freeze(plan.reached);
    if (this.closed.has('all')) await this.opening.promise;
    return answer;
  }
}
