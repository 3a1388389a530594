import { EXIT } from '../../../base/errors.ts';
import type { Context } from '../../../session/context.ts';
import { hooksObstacle } from '../../../setup/hooks-obstacle.ts';
import { editUserHooks } from '../../../setup/install-hooks.ts';
import { print, printJson, warn } from '../../output.ts';

export async function hooks(context: Context, options: { remove?: boolean; json?: boolean }): Promise<number> {
  const { remove = false } = options;
  const { file, changed, backup } = await editUserHooks(context, remove);
  const obstacle = remove ? undefined : hooksObstacle(context);
  if (options.json) printJson({ file, installed: !remove, changed, backup });
  else if (!changed) print(remove ? `${file} has no hooks of cr's` : `The hooks are already in ${file}`);
  else {
    print(remove ? `Removed cr's hooks from ${file}` : `Added cr's hooks to ${file}`);
    if (backup) print(`The file as it was: ${backup}`);
    if (!remove && !obstacle) print('Sessions that start from now on are protected, however they start.');
    if (!remove) print('`cr setup hooks --remove` undoes this.');
  }
  if (!obstacle) return EXIT.done;
  warn(`${obstacle}, so these hooks do not run and only runs through cr are protected`);
  return EXIT.incomplete;
}
