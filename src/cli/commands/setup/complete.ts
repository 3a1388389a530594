import { EXIT } from '../../../base/errors.ts';
import { printable } from '../../../base/text.ts';
import type { Context } from '../../../session/context.ts';
import { savedSessions } from '../../../session/lookup.ts';
import { OUTCOMES } from '../../../session/return/run-state.ts';
import { titlesOf } from '../../../session/titles.ts';
import { SHELLS } from '../../../setup/shell.ts';
import { type CommandSpec, nameOf } from '../../command-spec.ts';
import { STDOUT, write } from '../../output.ts';

type Candidate = [word: string, description: string];

export const completeFrom =
  (commands: CommandSpec[]) =>
  async (context: Context, _options: unknown, words: string[]): Promise<number> => {
    const lines = candidates(context, commands, words).map(([word, text]) => `${word}\t${printable(text)}\n`);
    write(STDOUT, lines.join(''));
    return EXIT.done;
  };

function candidates(context: Context, commands: CommandSpec[], words: string[]): Candidate[] {
  const sessions = (): Candidate[] => {
    const saved = savedSessions(context);
    const titles = titlesOf(saved, 60);
    return [
      ['latest', 'the newest session'],
      ['this', 'the session that this runs in'],
      ...saved.map(({ id }, i): Candidate => [id, titles[i] ?? '']),
    ];
  };
  const last = words.at(-1) ?? '';
  if (last === '--resume' || last === '-r') return sessions().filter(([word]) => word !== 'this');
  let spec: CommandSpec = { usage: 'cr', summary: '', commands };
  const rest: string[] = [];
  for (const word of words) {
    const child = rest.length === 0 ? spec.commands?.find((command) => nameOf(command) === word) : undefined;
    if (child) spec = child;
    else rest.push(word);
  }

  const options = Object.entries(spec.options ?? {});
  const takesValue = (word = ''): boolean =>
    options.some(([flags]) => flags.includes('<') && flags.split(/[ ,]+/).includes(word));
  if (takesValue(last)) return last === '--state' ? OUTCOMES.map((name) => [name, '']) : [];
  const offers = options.map(([flags, text]): Candidate => [/--[\w-]+/.exec(flags)?.[0] ?? flags, text]);
  if (rest.length === 0)
    for (const command of spec.commands ?? []) if (!command.hidden) offers.push([nameOf(command), command.summary]);
  if (spec.usage.includes('<shell>')) return SHELLS.map((name) => [name, '']);
  const wantsSession =
    spec.usage.includes('session...') ||
    (spec.usage.includes('session') && rest.every((word, i) => word.startsWith('-') || takesValue(rest[i - 1])));
  return wantsSession ? [...sessions(), ...offers] : offers;
}
