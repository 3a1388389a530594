// Which sessions `cr save` covers, and the save of one of them.
import { sameSlug, slugOfFolder } from '../claude/paths.ts';
import { findAllLiveFolders, findLiveFolders } from '../claude/temp-folders.ts';
import { listTranscripts } from '../claude/transcripts.ts';
import type { SaveRequest } from '../snapshot/save/request.ts';
import type { Context } from './context.ts';
import { saveSession } from './save.ts';

/** Every session that has a temp folder or a conversation now, in this project or in all. */
export function presentSessions(context: Context, scope: 'project' | 'all'): Set<string> {
  const folders = findAllLiveFolders(context.roots, (slug) => scope === 'all' || sameSlug(slug, context.slug));
  const transcripts = listTranscripts(context.configDir, scope === 'all' ? undefined : [context.slug]);
  return new Set([...folders.keys(), ...transcripts.map(({ id }) => id)]);
}

export function saveByHand(context: Context, id: string, request: SaveRequest) {
  const isHere = findLiveFolders(context.roots, id).some((folder) => sameSlug(slugOfFolder(folder), context.slug));
  return saveSession(context, id, { ...request, hints: { cwd: isHere ? context.cwd : undefined } });
}
