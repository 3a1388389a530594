// The shape of a row in the command table. A handler's parameter types are worked out from the row's usage and flags,
// so a row and its handler that disagree do not compile.
import type { Context } from '../session/context.ts';

/** The text of each flag's help, by its spelling: `--at <n|time>`. */
type Flags = Record<string, string>;

export interface CommandSpec {
  usage: string;
  summary: string;
  /** Shown in place of the usage's operands, where those cannot say it. */
  operands?: string;
  options?: Flags;
  examples?: string[];
  commands?: CommandSpec[];
  hidden?: boolean;
  reportsWarnings?: boolean;
  /** Unset for a group that does nothing by itself. */
  run?(context: Context, options: object, operands: unknown[]): Promise<number>;
}

type CamelCase<Name> = Name extends `${infer Head}-${infer Rest}` ? `${Head}${Capitalize<CamelCase<Rest>>}` : Name;

type OptionName<Flag> = Flag extends `${string}--${infer Long}`
  ? CamelCase<Long extends `${infer Name} ${string}` ? Name : Long>
  : Flag;

type OptionsOf<F> = { [Flag in keyof F as OptionName<Flag>]?: Flag extends `${string}>` ? string : boolean };

type Operand<Word> = Word extends `${string}...${string}`
  ? string[]
  : Word extends `<${string}`
    ? string
    : string | undefined;

type OperandsOf<Usage> = Usage extends `${string} ${infer Rest}`
  ? [Operand<Rest extends `${infer Word} ${string}` ? Word : Rest>, ...OperandsOf<Rest>]
  : [];

type Handler<Usage, F> = (context: Context, options: OptionsOf<F>, ...operands: OperandsOf<Usage>) => Promise<number>;

/** `load` imports the handler, so that a command starts without the code of the others. */
export function command<const Usage extends string, F extends Flags = Record<never, string>>({
  load,
  ...spec
}: CommandSpec & { usage: Usage; options?: F; load: () => Promise<NoInfer<Handler<Usage, F>>> }): CommandSpec {
  return {
    ...spec,
    // The parser was built from this usage and these flags.
    run: async (context, options, operands) => (await load())(context, options, ...(operands as OperandsOf<Usage>)),
  };
}

export const nameOf = ({ usage }: CommandSpec): string => usage.split(' ')[0] as string;

export const JSON_FLAG = { '--json': 'print the result as JSON' };
export const AT = { '--at <n|time>': 'a snapshot number, or a time such as 10m, yesterday or "2026-09-19 20:00"' };
export const PROJECT = { '--project <dir>': "only this project's sessions" };
export const STATE = { '--state <state>': 'only sessions that are running, ended, failed or cut-off' };
export const SINCE = { '--since <time>': 'only sessions saved since a time such as 12h, yesterday or 2026-09-19' };
