import fs from 'node:fs';
import { CrError, EXIT } from '../../../base/errors.ts';
import { shortId } from '../../../base/text.ts';
import type { Context } from '../../../session/context.ts';
import { findSession } from '../../../session/lookup.ts';
import { liveFolder } from '../../../session/status.ts';
import { readHead } from '../../../store/manifest.ts';
import { isTerminal, print, printJson, STDOUT, warn, write } from '../../output.ts';

export async function path(context: Context, options: { json?: boolean }, name: string): Promise<number> {
  const sessionStore = findSession(context, name);
  const { manifest } = readHead(sessionStore);
  if (!manifest)
    throw new CrError(`session ${sessionStore.id} has no snapshot that can be read`, ['Run `cr snapshots verify`.']);
  const folder = liveFolder(context, sessionStore.id, manifest);
  const exists = fs.existsSync(folder);
  if (options.json) printJson({ id: sessionStore.id, folder, exists });
  else if (isTerminal(STDOUT)) print(folder);
  else write(STDOUT, `${folder}\n`);
  if (!exists) warn(`that folder is gone; \`cr restore ${shortId(sessionStore.id)}\` brings it back`);
  return EXIT.done;
}
