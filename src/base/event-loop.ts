export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

const LONGEST_STRETCH_MS = 25;
let lastBreak = Date.now();

/** File calls are synchronous for speed, so long loops ask this in order to let signals and timers through. */
export const needsBreak = (): boolean => Math.abs(Date.now() - lastBreak) > LONGEST_STRETCH_MS;

export async function takeBreak(): Promise<void> {
  await new Promise(setImmediate);
  lastBreak = Date.now();
}

export type Progress = (doneBytes: number, totalBytes: number) => void;
