import os from 'node:os';

/** The one place where `cr` reads the time, so that a test can move it. All are in milliseconds. */
export const clock = {
  /** The time of day. It compares with file times and across processes, and can be set back. */
  now: (): number => Date.now(),
  /** For intervals within this process. It never goes back. */
  steady: (): number => performance.now(),
  sinceBoot: (): number => os.uptime() * 1000,
};
