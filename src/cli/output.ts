// Writes straight to the descriptors. Touching process.stdout would switch a pipe that claude shares to non-blocking.
import fs from 'node:fs';
import tty from 'node:tty';
import { bestEffort, CrError, codeOf, EXIT, isExpected, isSerious, messageOf, type Omission } from '../base/errors.ts';
import { printable } from '../base/text.ts';
import { padAtEdges, wrapWords } from '../base/wrap.ts';

export const STDOUT = 1;
export const STDERR = 2;

/** The first test spares a pipe the loading of the tty module. */
export const isTerminal = (fd: number): boolean =>
  (bestEffort(() => fs.fstatSync(fd).isCharacterDevice()) ?? false) && tty.isatty(fd);

export const columnsOf = (fd: number): number =>
  (isTerminal(fd) && bestEffort(() => (fd === STDOUT ? process.stdout : process.stderr).columns)) || 80;

export function write(fd: number, data: string | Uint8Array): void {
  // The Windows console needs Node's own conversion from UTF-8.
  if (process.platform === 'win32' && isTerminal(fd))
    return void (fd === STDOUT ? process.stdout : process.stderr).write(data);
  const bytes = typeof data === 'string' ? Buffer.from(data) : data;
  for (let done = 0; done < bytes.length; ) {
    try {
      done += fs.writeSync(fd, bytes, done);
    } catch (error) {
      if (codeOf(error) === 'EAGAIN') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
      else if (fd === STDERR)
        return; // the terminal has hung up
      else if (codeOf(error) === 'EPIPE') throw new ReaderLeft();
      else throw error;
    }
  }
}

/** Whoever read our output has had enough, as `head` does. */
class ReaderLeft extends Error {}

/** Data, on stdout. Like all text below, it is escaped here, so no caller can forget to. */
export function print(...lines: string[]): void {
  clearProgress();
  write(STDOUT, asRows(STDOUT, lines.map(printable)));
}

/** Each stays one line. On a terminal, no word of a long one straddles two rows. */
export function asRows(fd: number, lines: string[]): string {
  const width = isTerminal(fd) && columnsOf(fd);
  return lines.map((line) => `${width ? padAtEdges(line, width) : line}\n`).join('');
}

/** On a terminal, long text breaks between words. A pipe gets whole lines. */
const fitted = (fd: number, text: string, margin = 0): string[] =>
  isTerminal(fd) ? wrapWords(printable(text), columnsOf(fd) - margin) : [printable(text)];

/** Prose on stdout, with `label` before its first line and blanks before the others. */
export function printBeside(label: string, text: string): void {
  const blanks = ' '.repeat(label.length);
  print(...fitted(STDOUT, text, label.length).map((line, i) => ((i === 0 ? label : blanks) + line).trimEnd()));
}

/** Messages, on stderr. */
export function say(...lines: string[]): void {
  clearProgress();
  for (const line of lines) write(STDERR, asRows(STDERR, fitted(STDERR, line)));
}

const said = new Set<string>();

/** For what several steps of one command, or several sessions, may each run into. */
export function sayOnce(line: string): void {
  if (!said.has(line)) say(line);
  said.add(line);
}

export const warn = (message: string): void => sayOnce(`cr: warning: ${message}`);

export function printJson(value: unknown): void {
  clearProgress();
  const json = JSON.stringify(value, (_, item) => item ?? null, 2);
  write(
    STDOUT,
    `${json.replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)}\n`,
  );
}

export function nameOmissions(label: string, omissions: Omission[]): void {
  for (const { path, reason } of omissions) sayOnce(`cr: ${label}: ${path}: ${reason}`);
}

export const omissionsJson = (omissions: Omission[]) => omissions.map(({ path, reason }) => ({ path, reason }));

export const exitCodeFor = (...lists: (Omission | string)[][]): number =>
  lists.flat().some((item) => typeof item === 'string' || isSerious(item)) ? EXIT.incomplete : EXIT.done;

/** `subject` says what failed, in a command that goes on with other sessions. */
export function reportError(error: unknown, subject?: string): number {
  if (error instanceof ReaderLeft) return EXIT.done;
  const hints = error instanceof CrError ? error.hints : (HINTS[codeOf(error) ?? ''] ?? []);
  sayOnce(`cr: ${subject ? `${subject}: ` : ''}${messageOf(error)}`);
  for (const hint of hints) sayOnce(`  ${hint}`);
  if (error instanceof Error && process.env.CR_DEBUG === '1') say(...(error.stack ?? '').split('\n'));
  else if (!isExpected(error)) sayOnce('  This may be a fault in cr. Run it again with CR_DEBUG=1 to see where.');
  return error instanceof CrError ? error.exitCode : EXIT.failed;
}

const CHECK_PATH = [
  'Check that path and its permissions. CR_STORE names the store, and `cr setup check` tests the set-up.',
];
const FREE_SPACE = ['Free some space and try again. Earlier snapshots are unharmed.'];
const HINTS: Record<string, string[]> = {
  EACCES: CHECK_PATH,
  EPERM: CHECK_PATH,
  EROFS: CHECK_PATH,
  ENOTDIR: CHECK_PATH,
  EEXIST: CHECK_PATH,
  ENOSPC: FREE_SPACE,
  EDQUOT: FREE_SPACE,
};

let isProgressShown = false;

export function showProgress(line: string): void {
  write(STDERR, `\r${line}\x1b[K`);
  isProgressShown = true;
}

export function clearProgress(): void {
  if (isProgressShown) write(STDERR, '\r\x1b[K');
  isProgressShown = false;
}
