import path from 'node:path';
import { withFaults } from '../helpers/faults.js';
import { noise } from '../helpers/tree.js';

export const text = (size, seed) => noise(size, seed).toString('hex');
export const BEFORE = { 'scratchpad/kept': text(500, 1), 'scratchpad/edited': text(900, 2) };
export const AFTER = { ...BEFORE, 'scratchpad/edited': 'new', 'scratchpad/added': text(700_000, 3) };
export const FIRST = { 'scratchpad/old': text(400, 1) };
export const SECOND = { ...FIRST, 'scratchpad/small': text(400, 2), 'scratchpad/large': text(1_600_000, 3) };
export const INTACT = { problems: [], files: [] };

export async function traceOf(box, ...args) {
  const FAULT_TRACE = path.join(box.home, 'trace');
  await box.cr(...args, withFaults({ FAULT_TRACE }));
  return box.read(FAULT_TRACE).split('\n');
}
