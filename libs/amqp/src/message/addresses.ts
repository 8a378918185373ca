import { DESTINATION_KINDS, type Destination, type DestinationKind } from '#model';

const PREFIXES: Readonly<Record<DestinationKind, string>> = {
  queue: 'queue://',
  topic: 'topic://',
  'temporary-queue': 'temp-queue://',
  'temporary-topic': 'temp-topic://',
};

/** The kind that a terminus's capabilities name, which are spelt as our kinds are. */
export function kindIn(capabilities: readonly string[] | undefined): DestinationKind | undefined {
  return DESTINATION_KINDS.findLast((kind) => capabilities?.includes(kind));
}

/** A prefix on the address decides the kind. Otherwise `kind` does, which came from a capability or an annotation. */
export function destinationAt(address: string, kind: DestinationKind = 'queue'): Destination {
  const prefixed = address.includes('://') && DESTINATION_KINDS.find((each) => address.startsWith(PREFIXES[each]));
  return prefixed ? { kind: prefixed, name: address.slice(PREFIXES[prefixed].length) } : { kind, name: address };
}

/** A temporary destination keeps its prefix, so that a client that knows nothing of JMS can reply to it. */
export function addressOf({ kind, name }: Destination): string {
  const bare = (kind === 'queue' || kind === 'topic') && destinationAt(name).name === name;
  return bare ? name : PREFIXES[kind] + name;
}
