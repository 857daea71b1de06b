import { type PositionReading, probeError } from '../../../health/reading.ts';
import { sample } from './connection.ts';
/** Positions are stored in every report, so they are bounded. 2^128 has 39 digits. */
const MAX_DIGITS = 40;
const WHOLE_NUMBER = new RegExp(`^\\d{1,${MAX_DIGITS}}$`);
const SAMPLE_LENGTH = 16;

/** Reads a position, and names `what` was read if it is none. */
export function wholeNumber(what: string, text: string): PositionReading {
  if (WHOLE_NUMBER.test(text)) return { kind: 'yes', position: BigInt(text) };
  const detail = `${what} is not a whole number of up to ${MAX_DIGITS} digits: ${sample(text, SAMPLE_LENGTH)}`;
  return probeError('position', detail);
}
