import { clock } from './clock.ts';

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

const LONGEST_STRETCH_MS = 25;
let lastBreak = clock.now();

/** File calls are synchronous for speed, so long loops ask this in order to let signals and timers through. */
export const needsBreak = (): boolean => Math.abs(clock.now() - lastBreak) > LONGEST_STRETCH_MS;

export async function takeBreak(): Promise<void> {
  await new Promise(setImmediate);
  lastBreak = clock.now();
}

export type Progress = (doneBytes: number, totalBytes: number) => void;

const waits = new Set<{ since: number }>();

/** Timers still run while the thread pool or another process is stuck, so each wait for one of them goes through this. */
export async function waitFor<T>(outside: Promise<T>): Promise<T> {
  const wait = { since: clock.steady() };
  waits.add(wait);
  try {
    return await outside;
  } finally {
    waits.delete(wait);
  }
}

export const hasWaitedFor = (ms: number): boolean => [...waits].some(({ since }) => clock.steady() - since >= ms);
