export const EXIT = { done: 0, failed: 1, usage: 2, incomplete: 3, cannotRun: 126, notFound: 127 } as const;

/** A failure that the user can act on: the message names the cause and the hints name the next step. */
export class CrError extends Error {
  readonly hints: string[];
  readonly exitCode: number;

  constructor(message: string, hints: string[] = [], exitCode: number = EXIT.failed) {
    super(message);
    this.hints = hints;
    this.exitCode = exitCode;
  }
}

export class UsageError extends CrError {
  constructor(message: string, hints: string[] = []) {
    super(message, hints, EXIT.usage);
  }
}

/** Stored bytes that are missing or fail their checks. */
export class DamageError extends CrError {
  constructor(message: string) {
    super(message, ['Run `cr snapshots verify` to see which files are affected.']);
  }
}

/** A path that was left out of a save or a restore. A harmless one is named but is no failure. */
export interface Omission {
  path: string;
  reason: string;
  harmless?: true;
}

export const isSerious = ({ harmless }: Omission): boolean => !harmless;

export const describeUnrestored = ({ path, reason }: Omission): string => `not restored: ${path}: ${reason}`;

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

export const isAbsence = (error: unknown): boolean => codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR';

/** The system would not read a file that may be sound, as for its mode or a lack of descriptors. That can be mended. */
export const isRefusal = (error: unknown): boolean =>
  codeOf(error) !== undefined && !isAbsence(error) && codeOf(error) !== 'EIO';

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** A system error without its call and path, for use beside a path that is already shown. */
export const reasonOf = (error: unknown): string => /^E[A-Z]+: ([^,]+)/.exec(messageOf(error))?.[1] ?? messageOf(error);

/** Undefined when the path does not exist. Any other failure still throws. */
export function unlessAbsent<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (isAbsence(error)) return undefined;
    throw error;
  }
}

/** A failure of the world outside, as opposed to a mistake in cr. */
export const isExpected = (error: unknown): boolean =>
  error instanceof CrError || /^(E[A-Z0-9]+|UNKNOWN|ERR_FS_\w+)$/.test(codeOf(error) ?? '');

/** Undefined if the system refuses, for work whose loss costs nothing. A programming error still throws. */
export function bestEffort<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (isExpected(error)) return undefined;
    throw error;
  }
}

/** For `.catch`: `fallback` if the system refuses. A programming error still throws. */
export const ifExpected =
  <T>(fallback: T) =>
  (error: unknown): T => {
    if (isExpected(error)) return fallback;
    throw error;
  };
