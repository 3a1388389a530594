// A session belongs to the project that it began in, until that folder is gone and it is resumed in another.

import fs from 'node:fs';
import { bestEffort } from '../../base/errors.ts';
import { lstatIfPresent, realPath } from '../../base/files.ts';
import { isSamePlace } from '../../base/places.ts';
import type { SessionMetadata } from '../../claude/metadata.ts';
import { slugOf } from '../../claude/paths.ts';

/** `cwd` is where a claude has the session open. A project that was only away, as on a disk, gets its session back. */
export function followRename(metadata: SessionMetadata, cwd: string | undefined): SessionMetadata {
  const { project, firstProject = project } = metadata;
  if (!cwd || !project || isSamePlace(project, cwd) || !fs.existsSync(cwd)) return metadata;
  const here = realPath(cwd);
  const isGone = bestEffort(() => !lstatIfPresent(project));
  const belongsHere = isGone || isSamePlace(firstProject ?? project, here);
  return belongsHere ? { ...metadata, project: here, slug: slugOf(here), firstProject } : metadata;
}

export const hasMovedTo = ({ project, firstProject }: SessionMetadata, cwd: string): boolean =>
  project !== undefined && firstProject !== undefined && isSamePlace(project, cwd);
