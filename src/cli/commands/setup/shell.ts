import { EXIT } from '../../../base/errors.ts';
import type { Context } from '../../../session/context.ts';
import { shellSnippet } from '../../../setup/shell.ts';
import { STDOUT, write } from '../../output.ts';

export async function shell(_context: Context, _options: unknown, typed: string): Promise<number> {
  write(STDOUT, shellSnippet(typed));
  return EXIT.done;
}
