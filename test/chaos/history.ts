/** What the application was told of a send or a commit. */
export type Outcome = 'confirmed' | 'refused' | 'unknown';

export interface Send {
  /** Its place in `History.sends`, which is the order of sending. The body is made from it. */
  readonly id: number;
  /** The queue or subscription in which it should appear. */
  readonly to: string;
  readonly group?: string | undefined;
  /** A property that selectors ask for. */
  readonly colour?: number | undefined;
  outcome: Outcome;
  /** How many faults had begun. */
  readonly fault?: number;
}

/** One hand-over of a message to the application. */
export interface Receipt {
  readonly id: number;
  readonly from: string;
  /** The reader's name, and the colour that its selector takes. */
  readonly by?: string;
  readonly colour?: number | undefined;
  readonly fault?: number;
  readonly deliveryCount: number;
  readonly redelivered: boolean;
  /** `none` where the application returned the message instead. */
  acknowledgement: Outcome | 'none';
}

/** Its sends and acknowledgements all have the commit's outcome. */
export interface Transaction {
  readonly sends: Send[];
  readonly receipts: Receipt[];
}

/** All that the applications did and saw, in order. It is complete once every mailbox is empty. */
export interface History {
  readonly sends: Send[];
  readonly receipts: Receipt[];
  readonly transactions: Transaction[];
  /** By mailbox, how many messages the broker has counted as acknowledged. */
  readonly counted: Record<string, number>;
}
