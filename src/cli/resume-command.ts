// The shell line that carries a session on.

import os from 'node:os';
import path from 'node:path';
import { isSamePlace } from '../base/places.ts';
import { shortId, shownWord } from '../base/text.ts';
import { type Launch, launchOf } from '../claude/args.ts';
import { metadataOf } from '../claude/metadata.ts';
import type { Context } from '../session/context.ts';
import { profileOf } from '../session/conversation/conversation.ts';
import type { Manifest } from '../store/manifest.ts';
import { warn } from './output.ts';

/** A manifest may come from another machine, so its flags pass the same filter again. */
export function launchIn(manifest: Manifest | undefined): Launch {
  const { launch, project = '/' } = metadataOf(manifest);
  return { flags: launchOf(launch?.flags ?? [], project).flags, omitted: launch?.omitted ?? [] };
}

export function warnOfOmittedFlags(id: string, manifest: Manifest | undefined): void {
  const { omitted } = launchIn(manifest);
  if (omitted.length > 0)
    warn(`${shortId(id)}: it also ran with ${omitted.join(', ')}, which cr does not record in full`);
}

/** It ends in the id, so that more arguments can follow. */
export function resumeLine(
  context: Context,
  id: string,
  manifest: Manifest | undefined,
  project = metadataOf(manifest).project,
): string {
  const words = [...profileWords(context, manifest), 'cr', ...launchIn(manifest).flags, '--resume', id];
  const command = words.map((word) => shownWord(word)).join(' ');
  return project ? `cd ${shownWord(project)} && ${command}` : command;
}

/** Naming the default config folder would make claude look for its login elsewhere. */
function profileWords(context: Context, manifest: Manifest | undefined): string[] {
  const profile = manifest && profileOf(context, manifest);
  if (!profile || isSamePlace(profile, context.configDir)) return [];
  const isDefault = isSamePlace(profile, path.join(os.homedir(), '.claude'));
  return isDefault ? ['env', '-u', 'CLAUDE_CONFIG_DIR'] : ['env', `CLAUDE_CONFIG_DIR=${profile}`];
}
