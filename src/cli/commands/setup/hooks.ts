import { EXIT } from '../../../base/errors.ts';
import { hookGroups } from '../../../claude/hooks.ts';
import { userSettingsFile } from '../../../claude/settings.ts';
import { type Context, hookTarget } from '../../../session/context.ts';
import { editUserHooks } from '../../../setup/install-hooks.ts';
import { print, printJson } from '../../output.ts';

export async function hooks(context: Context, options: { remove?: boolean; json?: boolean }): Promise<number> {
  const { remove = false } = options;
  const file = userSettingsFile(context.configDir);
  const groups = hookGroups({ ...hookTarget(context), store: process.env.CR_STORE ? context.store : undefined });
  const { changed, backup } = await editUserHooks(file, groups, remove);
  if (options.json) printJson({ file, installed: !remove, changed, backup });
  else if (!changed) print(remove ? `${file} has no hooks of cr's` : `The hooks are already in ${file}`);
  else {
    print(remove ? `Removed cr's hooks from ${file}` : `Added two hooks to ${file}`);
    if (backup) print(`The file as it was: ${backup}`);
    if (!remove)
      print(
        'Sessions that start from now on are protected, however they start. `cr setup hooks --remove` undoes this.',
      );
  }
  return EXIT.done;
}
