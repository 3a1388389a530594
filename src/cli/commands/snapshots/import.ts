import fs from 'node:fs';
import path from 'node:path';
import { CrError, UsageError, unlessAbsent } from '../../../base/errors.ts';
import type { Progress } from '../../../base/event-loop.ts';
import { realPath } from '../../../base/files.ts';
import { count, shortId } from '../../../base/text.ts';
import { formatSize, MiB } from '../../../base/units.ts';
import { metadataOf } from '../../../claude/metadata.ts';
import type { Context } from '../../../session/context.ts';
import { conversationState } from '../../../session/conversation/conversation.ts';
import { asOmission } from '../../../session/transfer/export.ts';
import { importSession } from '../../../session/transfer/import.ts';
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
    throw new CrError(`${file} is not a file`, [
      'Give the .tar.zst that `cr snapshots export` wrote. If it was unpacked, pack it with `tar czf FILE.tgz FOLDER`.',
    ]);
  const project = realPath(path.resolve(options.project ?? context.cwd));
  const onProgress = progress('Importing');
  const open = stats?.isFile()
    ? () => counted(fs.createReadStream(file), stats.size, onProgress)
    : rereadable(stats ? fs.createReadStream(file) : process.stdin);
  const { id, manifest, conflicts, replaced, before, skipped, pending, failed, transcript, relation } =
    await importSession(context, open, project);
  const { title } = metadataOf(manifest);

  const { number, files, bytes } = manifest;
  if (options.json)
    printJson({
      id,
      title,
      project,
      snapshot: number,
      files,
      bytes,
      transcript,
      replaced,
      before,
      conflicts: omissionsJson(conflicts),
      skipped: omissionsJson([...skipped, ...failed]),
      pending,
    });
  else {
    const what = `${count(files, 'file')}, ${formatSize(bytes)}${transcript === 'imported' ? ', and its conversation' : ''}`;
    print(`Imported ${shortId(id)}${title ? ` "${title}"` : ''} as snapshot ${number}: ${what}, for ${project}`);
    if (replaced.length > 0)
      say(
        `It replaced or deleted ${count(replaced.length, 'file')} that this machine had. To see how, or to copy out yours:`,
        `  cr snapshots diff ${shortId(id)} ${before} ${number}`,
        `  cr restore ${shortId(id)} --at ${before} --to DIR`,
      );
    if (transcript === 'kept' && relation) say(KEPT[relation]);
    if (conversationState(context, id, manifest) !== 'none') say(`Next, in that project: cr --resume ${id}`);
    else say('It came without its conversation, so it cannot be resumed here.', `Next: cr restore ${shortId(id)}`);
  }
  nameOmissions('left out of the export', [...skipped, ...pending.map(asOmission)]);
  nameOmissions('not imported', [...conflicts, ...failed]);
  return exitCodeFor(conflicts, failed);
}

const KEPT = {
  same: 'This conversation is here already.',
  other:
    'A transcript of this session is already here, and was left as it is: the one in the archive does not continue it.',
  newer: 'The transcript that is here was left as it is, since claude has it open. End that session, and import again.',
};

const MOST_HELD = 64 * MiB;

/** An import reads up to the archive's list of files, and then starts again. A pipe's start is kept for that. */
function rereadable(pipe: AsyncIterable<Buffer>): () => AsyncIterable<Buffer> {
  const rest = pipe[Symbol.asyncIterator]();
  const start: Buffer[] = [];
  let bytesRead = 0;
  return async function* () {
    if (bytesRead > MOST_HELD)
      throw new CrError('this archive has to be read twice, which a pipe does not allow', [
        'Nothing was imported. Write it to a file, and import that.',
      ]);
    yield* [...start];
    for (let next = await rest.next(); !next.done; next = await rest.next()) {
      bytesRead += next.value.length;
      if (bytesRead <= MOST_HELD) start.push(next.value);
      yield next.value;
    }
  };
}

async function* counted(source: AsyncIterable<Buffer>, total: number, onProgress: Progress): AsyncGenerator<Buffer> {
  let done = 0;
  for await (const data of source) {
    done += data.length;
    onProgress(done, total);
    yield data;
  }
}
