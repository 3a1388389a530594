// Starts rclone, and turns what it logs into progress or into an error that names the cause.

import childProcess from 'node:child_process';
import readline from 'node:readline';
import { clock } from '../../base/clock.ts';
import { CrError, codeOf, reasonOf } from '../../base/errors.ts';
import { isObject, tryParseObject } from '../../base/jsonc.ts';
import { formatSize, SECOND } from '../../base/units.ts';
import { isFolder, shown, withoutSecrets } from './address.ts';

/** The remote is at fault, and not this store, so the same call may work later. */
export class RemoteError extends CrError {}

export class RemoteFullError extends RemoteError {}

export class ThrottledError extends RemoteError {}

/** For work that someone is waiting on, in milliseconds. */
export interface Patience {
  /** How long rclone may go without an answer or another byte. */
  silence: number;
  /** How long a transfer may be expected to take. */
  transfer?: number;
  /** Called whenever rclone has finished a call. */
  onAnswer?(): void;
}

export interface RunOptions {
  input?: string;
  signal?: AbortSignal;
  patience?: Patience;
  onBytes?: (done: number) => void;
}

export interface Output {
  stdout: string;
  /** What rclone remarked on without failing. */
  notices: string[];
  isAbsent: boolean;
}

const FLAGS = ['--use-json-log', '--ask-password=false', '--contimeout=15s', '--timeout=60s'];
const STATS_FLAGS = ['--stats=500ms', '--stats-log-level=NOTICE'];
const REMARKS = ['info', 'notice', 'warning'];
/** What rclone logs before it has read its flags is no JSON. */
const PLAIN_DEBUG = /^\S+ \S+ DEBUG ?:/;
const NOT_FOUND_CODES = [3, 4];

/** Variables that would make rclone skip work and still succeed, or change what it prints. */
const UNWANTED =
  /^RCLONE_(DRY_RUN|INTERACTIVE|PROGRESS|VERBOSE|QUIET|DUMP|LOG_|SYSLOG|STATS|INCLUDE|EXCLUDE|FILTER|FILES_FROM|M(IN|AX)_(AGE|SIZE|DEPTH)|IGNORE_EXISTING|UPDATE|IMMUTABLE|(COMPARE|COPY)_DEST|BACKUP_DIR|SUFFIX|CRYPT_STRICT_NAMES)/;

export function runRclone(address: string, args: string[], options: RunOptions): Promise<Output> {
  const { input, patience, onBytes } = options;
  options.signal?.throwIfAborted();
  const watchdog = patience && watch(address, patience);
  const signal = AbortSignal.any([options.signal ?? [], watchdog?.signal ?? []].flat());
  const child = childProcess.spawn('rclone', [...FLAGS, ...(onBytes ? STATS_FLAGS : []), ...args], {
    env: Object.fromEntries(Object.entries(process.env).filter(([name]) => !UNWANTED.test(name))),
    signal,
    killSignal: 'SIGKILL',
    windowsHide: true,
  });
  const stdout: Buffer[] = [];
  const notices: string[] = [];
  const errors: string[] = [];
  const debug: string[] = [];
  child.stdin.on('error', () => {}).end(input); // its exit status says why it stopped reading
  child.stdout.on('data', (data) => stdout.push(data));
  readline.createInterface(child.stderr).on('line', (line) => {
    const { stats, level, msg = line } = tryParseObject(line) ?? {};
    if (isObject(stats)) {
      watchdog?.onProgress(Number(stats.bytes), Number(stats.totalBytes));
      onBytes?.(Number(stats.bytes));
    } else if (level === 'debug' || PLAIN_DEBUG.test(line)) debug.push(String(msg));
    else if (line.trim()) (REMARKS.includes(String(level)) ? notices : errors).push(String(msg));
  });
  return new Promise<Output>((resolve, reject) => {
    child.on('error', (error) => {
      for (const stream of [child.stdout, child.stderr]) stream.destroy();
      child.unref(); // one that is stuck on a share outlives even SIGKILL
      reject(signal.aborted ? signal.reason : notStarted(error));
    });
    child.on('close', (code, endedBy) => {
      patience?.onAnswer?.();
      const isAbsent = NOT_FOUND_CODES.includes(code ?? 0);
      if (code === 0 || isAbsent)
        resolve({ stdout: Buffer.concat(stdout).toString(), notices: notices.concat(debug), isAbsent });
      else reject(failure(address, errors[0] ?? notices.at(-1) ?? `rclone ended with ${endedBy ?? code}`));
    });
  }).finally(watchdog?.stop);
}

function watch(address: string, { silence, transfer = Number.POSITIVE_INFINITY }: Patience) {
  const controller = new AbortController();
  const giveUp = (reason: string): void => controller.abort(new RemoteError(`the remote ${shown(address)} ${reason}`));
  const timer = setTimeout(giveUp, silence, `gave no answer for ${silence / SECOND} s`);
  const start = clock.steady();
  let most = 0;
  const onProgress = (done: number, total: number): void => {
    if (done <= most) return;
    most = done;
    timer.refresh();
    const elapsed = clock.steady() - start;
    if (elapsed > silence && (elapsed * total) / done > transfer)
      giveUp(`is too slow to send ${formatSize(total)} now`);
  };
  return { signal: controller.signal, onProgress, stop: () => clearTimeout(timer) };
}

const notStarted = (error: unknown): RemoteError =>
  new RemoteError(
    codeOf(error) === 'ENOENT'
      ? 'a remote needs rclone, which is not on PATH'
      : `rclone cannot be started: ${reasonOf(error)}`,
    ['Install it from https://rclone.org/install/, or stop using a remote with `cr setup remote --remove`.'],
  );

/** A file that rclone could reach but not decrypt. It says nothing of the remote's other files. */
export class UndecryptableError extends CrError {}

const UNDECRYPTABLE = /bad password|not an encrypted file|too short to be encrypted|truncated block header/i;
const CONFIGURE = 'Check its settings and credentials with `rclone config`.';

const FULL =
  /no space left|quota|insufficient storage|storage ?full|not enough space|remaining disk space|file too large|StatusCode: 507/i;
const THROTTLED = /too many requests|rate ?limit|slow ?down|StatusCode: 429/i;
const UNKNOWN_NAME = /didn't find section in config/i;
const REFUSED =
  /AccessDenied|InvalidAccessKey|SignatureDoesNotMatch|Forbidden|Unauthori[sz]ed|unable to authenticate|invalid_grant|ExpiredToken|permission denied/i;
const CUT_OFF =
  /connection (refused|reset|lost)|no such host|unreachable|timeout|broken pipe|\bEOF\b|closed (network )?connection/i;

function failure(address: string, logged: string): CrError {
  const detail = withoutSecrets(logged, address).replace(/\s+/g, ' ').trim();
  const saying = (cause: string): string => `the remote ${shown(address)} ${cause} (rclone: ${detail})`;
  if (UNDECRYPTABLE.test(logged))
    return new UndecryptableError(`a file is damaged, or the crypt password is wrong (rclone: ${detail})`, [CONFIGURE]);
  if (UNKNOWN_NAME.test(logged))
    return new RemoteError(saying('is not one that rclone knows'), ['`rclone listremotes` names those that it does.']);
  // Some services call a rate limit a quota, and answer it with "Forbidden".
  if (THROTTLED.test(logged)) return new ThrottledError(saying('is limiting requests'), ['Try again in a while.']);
  if (FULL.test(logged))
    return new RemoteFullError(saying('is full'), ['Make room there. What was not pushed goes the next time.']);
  if (REFUSED.test(logged))
    return new RemoteError(saying('refused access'), [
      isFolder(address) ? 'Check that folder and its permissions.' : CONFIGURE,
    ]);
  if (CUT_OFF.test(logged))
    return new RemoteError(saying('cannot be reached, or the connection was cut'), ['Try again when it is back.']);
  return new RemoteError(saying('failed'), ['Try again. If it goes on failing, see whether `rclone lsd` can list it.']);
}
