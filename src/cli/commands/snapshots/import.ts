import fs from 'node:fs';
import path from 'node:path';
import { CrError, UsageError, unlessAbsent } from '../../../base/errors.ts';
import type { Progress } from '../../../base/event-loop.ts';
import { realPath } from '../../../base/files.ts';
import { count, shortId } from '../../../base/text.ts';
import { formatSize } from '../../../base/units.ts';
import { metadataOf } from '../../../claude/metadata.ts';
import type { Context } from '../../../session/context.ts';
import { importSession } from '../../../session/transfer.ts';
import { exitCodeFor, isTerminal, nameOmissions, omissionsJson, print, printJson, say } from '../../output.ts';
import { progress } from '../../progress.ts';

export async function importCommand(
  context: Context,
  options: { project?: string; json?: boolean },
  file: string,
): Promise<number> {
  if (file === '-' && isTerminal(0))
    throw new UsageError('- reads the archive from stdin', ['Pipe one in, or give its path.']);
  const stats = file === '-' ? undefined : unlessAbsent(() => fs.statSync(file));
  if (file !== '-' && (!stats || stats.isDirectory()))
    throw new CrError(`${file} is not a file`, ['Give the .tar.zst that `cr snapshots export` wrote.']);
  const project = realPath(path.resolve(options.project ?? context.cwd));
  const source = stats ? counted(fs.createReadStream(file), stats.size, progress('Importing')) : process.stdin;
  const { id, manifest, conflicts, transcript } = await importSession(context, source, project);

  const { number, files, bytes } = manifest;
  if (options.json)
    printJson({
      id,
      title: metadataOf(manifest).title,
      project,
      snapshot: number,
      files,
      bytes,
      transcript,
      conflicts: omissionsJson(conflicts),
    });
  else {
    print(
      `Imported ${shortId(id)} as snapshot ${number}: ${count(files, 'file')}, ${formatSize(bytes)}, for ${project}`,
    );
    if (transcript === 'kept') say('A transcript of this session is already here, and was left as it is.');
    say(transcript === 'absent' ? `Next: cr restore ${shortId(id)}` : `Next, in that project: cr --resume ${id}`);
  }
  nameOmissions('not imported', conflicts);
  return exitCodeFor(conflicts);
}

async function* counted(source: AsyncIterable<Buffer>, total: number, onProgress: Progress): AsyncGenerator<Buffer> {
  let done = 0;
  for await (const data of source) {
    done += data.length;
    onProgress(done, total);
    yield data;
  }
}
