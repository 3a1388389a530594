import { CrError } from '../base/errors.ts';
import type { Progress } from '../base/event-loop.ts';
import { type Args, readArgs } from '../claude/args.ts';
import { enclosingClaude } from '../claude/hook-input.ts';
import type { Env } from '../claude/paths.ts';
import { findClaude, namesProgram } from '../claude/program.ts';
import { ownScript } from '../session/context.ts';
import type { Print } from './notifier.ts';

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
  /** The user looks at claude's own screen, in a terminal or an editor, and not at stderr. */
  hasScreen: boolean;
}

/** How the wrapper writes to its stderr. Nothing is said twice. */
export interface Reporter {
  print: Print;
  /** The same bar for each label. */
  progress(label: string): Progress;
  clearProgress(): void;
}

export function launchFor(typed: string[], isAliased: boolean, isInTerminal: boolean): Launch {
  const isInEditor = namesProgram(typed, ownScript());
  const [program = '', ...words] = isInEditor ? typed : [findClaude(process.env, ownScript()), ...typed];
  // With a real claude in between, this is a nested run and no loop.
  const enclosing = `/${enclosingClaude(process.env) ?? ''}`;
  const inherited = process.env[DEPTH_VARIABLE] ?? '';
  const depth = inherited.endsWith(enclosing) ? Number.parseInt(inherited, 10) : 0;
  if (depth >= MAX_DEPTH)
    throw new CrError(`${program} keeps starting cr again`, ['Set CR_CLAUDE to the real claude.']);
  const env = { ...process.env, [DEPTH_VARIABLE]: `${depth + 1}${enclosing}` };
  const args = readArgs(words);
  return { program, words, args, env, isAliased, hasScreen: !args.print && (isInTerminal || isInEditor) };
}
