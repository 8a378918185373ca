import { z } from 'zod';

const STRETCH = z.object({ CHAOS_STRETCH: z.coerce.number().int().min(1).default(1) }).parse(process.env).CHAOS_STRETCH;

/** A chaos run's timeouts, faults and pauses all grow together, so that a busy machine is not one long fault in itself. */
export const stretched = (ms: number): number => ms * STRETCH;
