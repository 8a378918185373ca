/** How much of a publish, a commit or a closing one call does in full. Only tests change these, to reach the other ways cheaply. */
export const AT_ONCE = {
  /** With more copies of runs than this, the mailboxes are owed them; see `lua/records/owed.lua`. */
  copies: 1000,
  /** A commit that settles more ranges than this does so in instalments; see `lua/flows/instalments.lua`. */
  ranges: 512,
  /** The ranges of one instalment. */
  instalment: 128,
  /** A connection with more consumers than this detaches them so many at a time before it closes. */
  consumers: 256,
};
