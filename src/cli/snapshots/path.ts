import fs from 'node:fs';
import { CrError, EXIT } from '../../base/errors.ts';
import { shortId } from '../../base/text.ts';
import { readHead } from '../../store/manifest.ts';
import type { Context } from '../../wrapper/context.ts';
import { liveFolder } from '../../wrapper/live-folder.ts';
import { isTerminal, print, printJson, STDOUT, warn, write } from '../output.ts';
import { resolveSession } from '../sessions.ts';

export async function path(context: Context, options: { json?: boolean }, name: string): Promise<number> {
  const vault = resolveSession(context, name);
  const { manifest } = readHead(vault);
  if (!manifest)
    throw new CrError(`session ${vault.id} has no snapshot that can be read`, ['Run `cr snapshots verify`.']);
  const folder = liveFolder(context, vault.id, manifest);
  const exists = fs.existsSync(folder);
  if (options.json) printJson({ id: vault.id, folder, exists });
  else if (isTerminal(STDOUT)) print(folder);
  else write(STDOUT, `${folder}\n`);
  if (!exists) warn(`that folder is gone; \`cr restore ${shortId(vault.id)}\` brings it back`);
  return EXIT.done;
}
