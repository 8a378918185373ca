export const LEASE_MS = 120_000;

/** Each is a little more than the first call of its work gets through. */
export const COUNTS = { defined: 150, acknowledged: 200, recalled: 400, forsaken: 400 };
