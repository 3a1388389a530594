import path from 'node:path';
import type { Env } from './paths.ts';

/** What cr needs to know of claude's arguments. */
export interface Args {
  print: boolean;
  continue: boolean;
  /** `--resume` has no value, so claude opens its picker. */
  picks: boolean;
  /** The indexes of the words that hold `-c`. */
  continueAt: number[];
  fork: boolean;
  noPersistence: boolean;
  /** False for a subcommand such as `mcp`, and for `--help` and `--version`. */
  opensSession: boolean;
  /** Claude is to erase conversations on purpose. */
  purges: boolean;
  /** An id, a name or a transcript's path. Unset for the picker. */
  resume?: string;
  /** The index of the word that ends in that value. */
  resumeAt?: number;
  sessionId?: string;
  settings?: string;
  settingSources?: string;
}

// The word after these is their value even if it looks like a flag, as in `--append-system-prompt -c`.
const TAKES_A_VALUE =
  /^(-n|--(add-dir|agents?|allowed-?tools|(append-)?system-prompt(-file)?|autocompact|betas|debug-file|disallowed-?tools|effort|environment|(fallback-)?model|file|(in|out)put-format|json-schema|max-budget-usd|max-turns|mcp-config|name|permission-(mode|prompts|prompt-tool)|plugin-(dir|url)|session-id|setting-sources|settings|tools))$/i;
const SUBCOMMAND =
  /^(accept-program|agents|attach|auth|auto-mode|doctor|gateway|import|install|kill|logs|mcp|plugins?|project|purge|respawn|rm|setup-token|stop|update|upgrade)$/;

export function readArgs(words: string[]): Args {
  const flags = { print: false, continue: false, fork: false, noPersistence: false };
  const args: Args = { ...flags, picks: false, continueAt: [], opensSession: true, purges: false };
  const operands: string[] = [];
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined && word !== '--'; word = rest.shift()) {
    const at = words.length - rest.length - 1;
    // Short flags can be joined: `-pc`, `-r<id>`.
    if (/^-[pc]./.test(word)) {
      rest.unshift(`-${word.slice(2)}`);
      word = word.slice(0, 2);
    }
    const [, flag = word, joined] = /^(--[^=]+)=(.*)$/s.exec(word) ?? /^(-[rn])(.+)$/s.exec(word) ?? [];
    const isResume = flag === '-r' || flag === '--resume';
    const takesNext = TAKES_A_VALUE.test(flag) || (isResume && !rest[0]?.startsWith('-'));
    const value = joined ?? (takesNext ? rest.shift() : undefined);
    if (isResume) Object.assign(args, { resume: value?.trim(), resumeAt: words.length - rest.length - 1 });
    else if (flag === '--session-id') args.sessionId = value;
    else if (flag === '--settings') args.settings = value;
    else if (flag === '--setting-sources') args.settingSources = value;
    else if (flag === '-p' || flag === '--print') args.print = true;
    else if (flag === '-c' || flag === '--continue') args.continueAt.push(at);
    else if (flag === '--fork-session') args.fork = true;
    else if (flag === '--no-session-persistence') args.noPersistence = true;
    else if (/^(-[hv]|--help|--version)$/.test(flag)) args.opensSession = false;
    else if (!flag.startsWith('-')) operands.push(flag);
  }
  args.continue = args.continueAt.length > 0;
  args.picks = args.resumeAt !== undefined && !args.resume && !args.continue;
  const [first = '', second] = args.print ? [] : operands;
  if (SUBCOMMAND.test(first)) args.opensSession = false;
  args.purges = (first === 'project' ? second : first) === 'purge';
  return args;
}

/** What a run was started with, as far as that is safe to store. */
export interface Launch {
  /** Words for claude. */
  flags: string[];
  /** The names of flags that shaped the run, and whose values might hold a secret. */
  omitted: string[];
}

const KEPT_SWITCH =
  /^--((allow-)?dangerously-skip-permissions|bare|(no-)?chrome|disable-slash-commands|restricted|safe-mode|strict-mcp-config)$/;
const KEPT_WITH_NAME =
  /^--(agent|effort|(fallback-)?model|max-budget-usd|max-turns|permission-(mode|prompts)|setting-sources)$/;
const TOOL_LIST = /^--((dis)?allowed-?)?tools$/i;
const DENY_LIST = /^--disallowed-?tools$/i;
const TOOL = /^(\*|[A-Z][A-Za-z]*\*?|mcp__[\w*-]*)$/;
const NEVER_KEPT = /^--(agents|(append-)?system-prompt(-file)?|mcp-config|plugin-(dir|url)|settings)$/;
// A rule such as `Bash(curl …)` can hold anything, so only bare names are kept.
const NAMES = /^(?!-)([\w.:/@*[\]-]|, ?)*$/;

/** The flags to start a session with again. They come from a fixed list, and never include the prompt. */
export function launchOf(words: string[], cwd: string): Launch {
  const flags: string[] = [];
  const omitted = new Set<string>();
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined && word !== '--'; word = rest.shift()) {
    const [, flag = word, joined] = /^(--[^=]+)=(.*)$/s.exec(word) ?? [];
    const values = joined === undefined ? takeValues(flag, rest) : [joined];
    if (KEPT_SWITCH.test(word)) flags.push(word);
    else if (values.length === 0) continue;
    else if (flag === '--add-dir') flags.push(flag, ...values.map((dir) => path.resolve(cwd, dir)));
    else if (NEVER_KEPT.test(flag)) omitted.add(flag);
    else if (!KEPT_WITH_NAME.test(flag) && !TOOL_LIST.test(flag)) continue;
    else if (values.every((value) => NAMES.test(value))) flags.push(flag, ...values);
    else {
      omitted.add(flag);
      if (DENY_LIST.test(flag)) flags.push(...denyingWholeTools(flag, values));
    }
  }
  return { flags, omitted: [...omitted] };
}

/** Without its rule an unattended agent could do more than before, so `Bash(rm *)` is kept as `Bash`. */
function denyingWholeTools(flag: string, values: string[]): string[] {
  const lists = values.map((rules) =>
    withoutParentheses(rules)
      .split(/[\s,]+/)
      .filter(Boolean),
  );
  // A prompt that follows the flag is taken for one of its values.
  const tools = lists.filter((names) => names.every((name) => TOOL.test(name))).flat();
  return tools.length > 0 ? [flag, ...tools] : [];
}

function withoutParentheses(text: string): string {
  const rest = text.replace(/\([^()]*\)/g, '');
  return rest === text ? text : withoutParentheses(rest);
}

function takeValues(flag: string, rest: string[]): string[] {
  if (!TAKES_A_VALUE.test(flag)) return [];
  const takesList = flag === '--add-dir' || TOOL_LIST.test(flag);
  const nextFlag = rest.findIndex((word, i) => i > 0 && (!takesList || word.startsWith('-')));
  return rest.splice(0, nextFlag < 0 ? rest.length : nextFlag);
}

/** `words` with the value of `--resume` replaced, and all else as it was typed. */
export function withResumeValue(words: string[], id: string): string[] {
  const { resume, resumeAt = 0 } = readArgs(words);
  const word = words[resumeAt];
  return resume && word ? words.with(resumeAt, word.trimEnd().slice(0, -resume.length).trimEnd() + id) : words;
}

/** `words` with `--resume id` in place of `-c`. */
export function withResumeForContinue(words: string[], id: string): string[] {
  const { continueAt } = readArgs(words);
  const resuming = words.flatMap((word, i) => {
    if (!continueAt.includes(i)) return word;
    const others = word.replace(/^--continue$/, '-').replace(/^-[pc]+/, (joined) => joined.replaceAll('c', ''));
    return others === '-' ? ['--resume', id] : ['--resume', id, others];
  });
  return withResumeValue(resuming, id);
}

/** The descriptors that claude is told to read, as by `--mcp-config <(…)`. */
export const descriptorsNamedIn = (words: string[], env: Env): number[] =>
  [
    ...words.map((word) => /(?:^|=)\/(?:dev|proc\/self)\/fd\/(\d{1,3})$/.exec(word)?.[1]),
    ...Object.keys(env).map((name) => (name.endsWith('_FILE_DESCRIPTOR') ? env[name] : undefined)),
  ]
    .map(Number)
    .filter(Number.isInteger);
