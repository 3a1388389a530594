// <config>/sessions/<pid>.json names a running claude's session, with or without hooks. It outlives a SIGKILL.
import fs from 'node:fs';
import path from 'node:path';
import { clock } from '../base/clock.ts';
import { bestEffort } from '../base/errors.ts';
import { lstatIfPresent, readableNamesIn, readRegularFile } from '../base/files.ts';
import { textOf, tryParseObject } from '../base/jsonc.ts';
import { isRunning, predatesBoot, startOf } from '../base/processes.ts';
import { DAY, SECOND } from '../base/units.ts';
import { isSessionId } from './paths.ts';

export interface LiveSession {
  pid: number;
  id: string;
  cwd: string | undefined;
}

export const pidFile = (configDir: string, pid: number): string => path.join(configDir, 'sessions', `${pid}.json`);

/** `since` rules out a file that an earlier process with the same id left behind. */
export function readLiveSession(configDir: string, pid: number, since = 0): LiveSession | 'stale' | undefined {
  const file = pidFile(configDir, pid);
  return bestEffort(() => {
    const record = tryParseObject(readRegularFile(file).toString());
    if (!isSessionId(record?.sessionId)) return undefined;
    const writtenAt = lstatIfPresent(file)?.mtimeMs ?? 0;
    if (writtenAt < since || !isItsWriterRunning(pid, textOf(record.procStart), writtenAt)) return 'stale';
    return { pid, id: record.sessionId.toLowerCase(), cwd: textOf(record.cwd) };
  });
}

/** Process ids are reused. Only on Linux does the file hold its writer's start in the form that the system gives. */
function isItsWriterRunning(pid: number, start: string | undefined, writtenAt: number): boolean {
  if (process.platform === 'linux') return isRunning(pid, start);
  return isRunning(pid) && !predatesBoot(writtenAt) && Number(startOf(pid) ?? 0) * SECOND < writtenAt + 2 * SECOND;
}

const pidsIn = (configDir: string): number[] =>
  readableNamesIn(path.join(configDir, 'sessions'))
    .filter((name) => /^\d+\.json$/.test(name))
    .map((name) => Number.parseInt(name, 10));

export const liveSessions = (configDir: string): LiveSession[] =>
  pidsIn(configDir)
    .map((pid) => readLiveSession(configDir, pid))
    .filter((session) => typeof session === 'object');

/**
 * Whether a claude in another pid namespace has named the session within a day. Claude writes its file when it starts or
 * stops working, and nothing shows whether it still runs.
 */
export function mayBeOpenElsewhere(configDir: string, id: string): boolean {
  const namespace = process.platform === 'linux' ? bestEffort(() => fs.readlinkSync('/proc/self/ns/pid')) : undefined;
  return pidsIn(configDir).some((pid) =>
    bestEffort(() => {
      const file = pidFile(configDir, pid);
      const { sessionId, pidDomain } = tryParseObject(readRegularFile(file).toString()) ?? {};
      const isElsewhere = textOf(pidDomain)?.startsWith('linux:') && !String(pidDomain).endsWith(`:${namespace}`);
      return textOf(sessionId)?.toLowerCase() === id && isElsewhere && clock.now() - fs.statSync(file).mtimeMs < DAY;
    }),
  );
}
