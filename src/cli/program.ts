import { Command, CommanderError } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import { EXIT, UsageError } from '../base/errors.ts';
import { printable, shownWord } from '../base/text.ts';
import { loadContext } from '../session/context.ts';
import { UnknownSessionError } from '../session/lookup.ts';
import type { CommandSpec } from './command-spec.ts';
import { COMMANDS, OVERVIEW } from './command-table.ts';
import { asRows, clearProgress, STDERR, STDOUT, warn, write } from './output.ts';

export async function runCommand(words: string[]): Promise<number> {
  let exitCode: number = EXIT.done;
  const program = new Command('cr')
    .usage('[claude arguments…] | <command>')
    .description(OVERVIEW.summary)
    .version(`cr ${packageJson.version}`, '--version', "show cr's version")
    .addHelpText('after', examplesText(OVERVIEW.examples))
    .enablePositionalOptions()
    .helpCommand(false)
    .configureHelp({ minWidthToWrap: 20 })
    .exitOverride()
    .configureOutput({
      writeOut: writerTo(STDOUT),
      writeErr: writerTo(STDERR),
      outputError: (text, out) => out(text.replace(/^error:/, 'cr:').replace(/[^\n]+/g, printable)),
    });
  const add = (parent: Command, spec: CommandSpec): void => {
    const command = parent.command(spec.usage, { hidden: spec.hidden }).description(spec.summary);
    if (spec.operands) command.usage(`[options] ${spec.operands}`);
    command.showHelpAfterError(`  See \`${fullName(command)} --help\`.`);
    for (const [flags, text] of Object.entries(spec.options ?? {})) command.option(flags, text);
    if (spec.examples) command.addHelpText('after', examplesText(spec.examples));
    for (const child of spec.commands ?? []) add(command, child);
    const { run } = spec;
    // With an action of its own, a group would call a mistyped subcommand an excess argument.
    if (!run || (spec.commands && /^\w/.test(words[1] ?? ''))) return;
    command.action(async () => {
      refuseFlagsOfGroup(command, parent);
      const context = await loadContext();
      if (!spec.hidden && !spec.reportsWarnings) for (const warning of context.warnings) warn(warning);
      exitCode = await run(context, command.optsWithGlobals(), command.processedArgs);
    });
  };
  for (const spec of COMMANDS) add(program, spec);
  try {
    await program.parseAsync(words, { from: 'user' });
  } catch (error) {
    if (error instanceof UnknownSessionError && readsAsPrompt(words))
      error.hints.push(`If that was a prompt for claude, quote it: cr ${shownWord(words.join(' '))}`);
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? EXIT.done : EXIT.usage;
  }
  clearProgress();
  return exitCode;
}

const writerTo = (fd: number) => (text: string) => write(fd, asRows(fd, text.replace(/\n$/, '').split('\n')));

const fullName = (command: Command): string =>
  command.parent ? `${fullName(command.parent)} ${command.name()}` : command.name();

/** A flag may stand before its subcommand, as in `cr snapshots --json log`, but only one that the subcommand obeys. */
function refuseFlagsOfGroup(command: Command, group: Command): void {
  const stray = group.options.find(
    (option) => option.attributeName() in group.opts() && !command.options.some(({ long }) => long === option.long),
  );
  if (stray)
    throw new UsageError(`\`${fullName(command)}\` does not take ${stray.long}`, [
      `See \`${fullName(command)} --help\`.`,
    ]);
}

/** `cr save the results` has plain words where sessions belong. */
const readsAsPrompt = ([first = '', ...rest]: string[]): boolean =>
  ['save', 'restore'].includes(first) &&
  /^(?!latest$|[a-f]{4,}$)\p{L}+$/iu.test(rest[0] ?? '') &&
  !rest.some((word) => word.startsWith('-'));

const examplesText = (examples: string[]): string => `\nExamples:\n${examples.map((line) => `  ${line}`).join('\n')}`;
