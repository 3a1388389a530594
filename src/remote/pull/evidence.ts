// Compares this store's newest snapshot with a copy that has been fetched.
import { transcriptIn } from '../../session/conversation/conversation.ts';
import { beginsWith } from '../../session/conversation/prefix.ts';
import type { Base } from '../../store/amend.ts';
import { currentByPath, type Entry, sameContent } from '../../store/entry.ts';
import { isWork, lastTurnOf, readerOf } from '../content.ts';
import { type Ruling, standingOf, type Version } from '../version.ts';
import type { Fetched } from './fetch.ts';
import type { Evidence } from './move.ts';

export async function evidenceOf(
  base: Base,
  ours: Version | undefined,
  fetched: Fetched,
  rulings: Ruling[],
): Promise<Evidence> {
  const theirs = fetched.copy.version;
  const theirFiles = currentByPath(fetched.entries);
  const isThere = (entry: Entry): boolean => {
    const other = theirFiles.get(entry.path);
    return other !== undefined && sameContent(entry, other);
  };
  const lacksConversation = transcriptIn(base.entries) && !transcriptIn(fetched.entries);
  return {
    standing: standingOf(ours, theirs, rulings),
    haveMet: Object.keys(ours?.clock ?? {}).some((writer) => writer in theirs.clock),
    hasAllOfOurs: !lacksConversation && base.entries.filter(isWork).every(isThere),
    hasOwnTurn: await hasOwnTurn(base, fetched),
  };
}

async function hasOwnTurn({ entries, history }: Base, fetched: Fetched): Promise<boolean> {
  const [ours, theirs] = [transcriptIn(entries), transcriptIn(fetched.entries)];
  if (!ours || !theirs || sameContent(ours, theirs)) return false;
  if (!(await history.isIntact(ours))) return false;
  const end = (await lastTurnOf(ours, readerOf(history)))?.end ?? 0;
  return !(await beginsWith(fetched.content(theirs), upTo(end, history.content(ours))));
}

async function* upTo(end: number, content: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let left = end;
  for await (const data of content) {
    if (left <= 0) return;
    yield data.subarray(0, left);
    left -= data.length;
  }
}
