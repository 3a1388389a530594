import { CrError } from '../base/errors.ts';
import type { Progress } from '../base/event-loop.ts';
import { type Args, readArgs } from '../claude/args.ts';
import { enclosingClaude } from '../claude/hook-input.ts';
import type { Env } from '../claude/paths.ts';
import { findClaude, namesProgram } from '../claude/program.ts';
import { ownScript } from '../session/context.ts';

const DEPTH_VARIABLE = 'CR_DEPTH';
const MAX_DEPTH = 10;

/** What claude is started with. */
export interface Launch {
  program: string;
  words: string[];
  args: Args;
  env: Env;
  /** The user typed `claude`, so claude's own hints lead to cr too. */
  isAliased: boolean;
}

/** How the wrapper reaches the user, before claude starts and after it ends. Nothing is said twice. */
export interface Reporter {
  warn(message: string): void;
  /** Also shown under `-p`. */
  say(message: string): void;
  /** Shown in an interactive run only. */
  tell(message: string): void;
  progress(label: string): Progress;
}

export function launchFor(typed: string[], isAliased: boolean): Launch {
  const [program = '', ...words] = namesProgram(typed, ownScript())
    ? typed
    : [findClaude(process.env, ownScript()), ...typed];
  // With a real claude in between, this is a nested run and no loop.
  const enclosing = `/${enclosingClaude(process.env) ?? ''}`;
  const inherited = process.env[DEPTH_VARIABLE] ?? '';
  const depth = inherited.endsWith(enclosing) ? Number.parseInt(inherited, 10) : 0;
  if (depth >= MAX_DEPTH)
    throw new CrError(`${program} keeps starting cr again`, ['Set CR_CLAUDE to the real claude.']);
  const env = { ...process.env, [DEPTH_VARIABLE]: `${depth + 1}${enclosing}` };
  return { program, words, args: readArgs(words), env, isAliased };
}
