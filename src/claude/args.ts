/** What cr needs to know of claude's arguments. They are only read, never changed. */
export interface Args {
  print: boolean;
  continue: boolean;
  fork: boolean;
  noPersistence: boolean;
  /** An id, a name or a transcript's path. Unset for the picker. */
  resume?: string;
  sessionId?: string;
  settings?: string;
  settingSources?: string;
}

// The word after these is their value even if it looks like a flag, as in `--append-system-prompt -c`.
const TAKES_A_VALUE =
  /^(-n|--(add-dir|agents?|allowed-?tools|(append-)?system-prompt(-file)?|autocompact|betas|debug-file|disallowed-?tools|effort|environment|(fallback-)?model|file|(in|out)put-format|json-schema|max-budget-usd|max-turns|mcp-config|name|permission-(mode|prompts|prompt-tool)|plugin-(dir|url)|session-id|setting-sources|settings|tools))$/i;

export function readArgs(words: string[]): Args {
  const args: Args = { print: false, continue: false, fork: false, noPersistence: false };
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined && word !== '--'; word = rest.shift()) {
    // Short flags can be joined: `-pc`, `-r<id>`.
    if (/^-[pc]./.test(word)) {
      rest.unshift(`-${word.slice(2)}`);
      word = word.slice(0, 2);
    }
    const [, flag = word, joined] = /^(--[^=]+)=(.*)$/s.exec(word) ?? /^(-[rn])(.+)$/s.exec(word) ?? [];
    const isResume = flag === '-r' || flag === '--resume';
    const takesNext = TAKES_A_VALUE.test(flag) || (isResume && !rest[0]?.startsWith('-'));
    const value = joined ?? (takesNext ? rest.shift() : undefined);
    if (isResume) args.resume = value?.trim();
    else if (flag === '--session-id') args.sessionId = value;
    else if (flag === '--settings') args.settings = value;
    else if (flag === '--setting-sources') args.settingSources = value;
    else if (flag === '-p' || flag === '--print') args.print = true;
    else if (flag === '-c' || flag === '--continue') args.continue = true;
    else if (flag === '--fork-session') args.fork = true;
    else if (flag === '--no-session-persistence') args.noPersistence = true;
  }
  return args;
}
