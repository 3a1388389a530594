import { Command, CommanderError } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import { EXIT } from '../base/errors.ts';
import { printable } from '../base/text.ts';
import { type Context, loadContext } from '../session/context.ts';
import { COMMANDS, type CommandSpec, OVERVIEW } from './command-table.ts';
import { clearProgress, STDERR, STDOUT, warn, write } from './output.ts';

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
      writeOut: (text) => write(STDOUT, text),
      writeErr: (text) => write(STDERR, text),
      outputError: (text, out) =>
        out(
          text
            .replace(/^error:/, 'cr:')
            .split('\n')
            .map(printable)
            .join('\n'),
        ),
    });
  const add = (parent: Command, spec: CommandSpec): void => {
    const command = parent.command(spec.usage, { hidden: spec.hidden }).description(spec.summary);
    command.showHelpAfterError(
      `  See \`${[parent.parent && 'cr', parent.name(), command.name()].filter(Boolean).join(' ')} --help\`.`,
    );
    for (const [flags, text] of Object.entries(spec.options ?? {})) command.option(flags, text);
    if (spec.examples) command.addHelpText('after', examplesText(spec.examples));
    for (const child of spec.commands ?? []) add(command, child);
    const { load } = spec;
    if (!load) return;
    // With an action of its own, a group would call a mistyped subcommand an excess argument.
    if (spec.commands && /^\w/.test(words[1] ?? '')) return;
    command.action(async () => {
      const context: Context = await loadContext();
      if (!spec.hidden && !spec.reportsWarnings) for (const warning of context.warnings) warn(warning);
      exitCode = await (await load())(
        context,
        command.optsWithGlobals() as never,
        ...(command.processedArgs as never[]),
      );
    });
  };
  for (const spec of COMMANDS) add(program, spec);
  try {
    await program.parseAsync(words, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? EXIT.done : EXIT.usage;
  }
  clearProgress();
  return exitCode;
}

const examplesText = (examples: string[]): string => `\nExamples:\n${examples.map((line) => `  ${line}`).join('\n')}`;
