// What the user is told after a pull.
import { groupBy } from '../../base/lists.ts';
import { count, shortId } from '../../base/text.ts';
import { formatAge } from '../../base/units.ts';
import { describeArriving } from '../catalog.ts';
import type { Doubt, PullResult } from './pull.ts';

/** Why the session may be stale here. With none, it has all the work that the remote knows of. */
export function whyStale({ id, doubts, problems }: PullResult): string[] {
  // Several copies often hold the same work. The first is the newest.
  const firsts = [...groupBy(doubts, subjectOf).values()].map(([first]) => first);
  return [...new Set([...firsts.map((doubt) => describeDoubt(id, doubt)), ...problems])];
}

function subjectOf(doubt: Doubt): string {
  if (doubt.kind === 'diverged') return `snapshot ${doubt.snapshot}`;
  return doubt.kind === 'open' || doubt.kind === 'arriving' ? `${doubt.kind} ${doubt.machine}` : doubt.kind;
}

function describeDoubt(id: string, doubt: Doubt): string {
  const short = shortId(id);
  switch (doubt.kind) {
    case 'diverged':
      return `session ${short} changed both here and on ${doubt.machine}. This machine's work stays current, and the other's is snapshot ${doubt.snapshot}: \`cr restore ${short} --at ${doubt.snapshot} --to DIR\` copies out its files. To settle it, \`cr snapshots push ${short} --force\` keeps this side, and \`cr snapshots pull ${short} --force\` switches to the other`;
    case 'running':
      return `${doubt.machine} has pushed other work on session ${short}, which is already open here; exit it, then run \`cr --resume ${id}\``;
    case 'forgotten':
      return `session ${short} was forgotten here, so the copy from ${doubt.machine} was left; \`cr snapshots pull ${short}\` fetches it`;
    case 'arriving':
      return `${describeArriving({ id, machine: doubt.machine })}, and may have newer work; try again when it has. If it never will, \`cr snapshots push ${short} --force\` goes on without it`;
    case 'open':
      return `session ${short} was still open on ${doubt.machine} when that last pushed it, so work there since ${formatAge(doubt.changedAt)} may be missing here`;
    case 'lost':
      return `the remote no longer has all that it had of session ${short}, so newer work may be missing too; if it was erased there on purpose, \`cr snapshots push ${short}\` sends it again`;
  }
}

/** What a pull did besides bringing work. */
export const sideEffectsOf = ({ id, fetched }: PullResult): string[] =>
  fetched.flatMap((copy) => describeSideEffects(id, copy));

function describeSideEffects(id: string, copy: PullResult['fetched'][number]): string[] {
  const { machine, overruled, leftOut, unlisted = [] } = copy;
  const short = shortId(id);
  const told: string[] = [];
  if (overruled) {
    const at = `${short} --at ${overruled.snapshot}`;
    const conversation = overruled.withConversation
      ? `, and \`cr snapshots export ${at} --with-transcript\` its conversation`
      : '';
    told.push(
      `session ${short} was settled for the work from ${machine}. This machine's is kept as snapshot ${overruled.snapshot}: \`cr restore ${at} --to DIR\` copies out its files${conversation}`,
    );
  }
  if (leftOut) told.push(`the conversation of ${short} ${leftOut} here, so the one from ${machine} was left out`);
  if (unlisted.length > 0)
    told.push(
      `kept ${count(unlisted.length, 'file')} of ${short} that ${machine} no longer has, such as ${unlisted[0]}: cr cannot tell whether they were deleted there, or only excluded or forgotten`,
    );
  return told;
}
