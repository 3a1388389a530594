// What a pull does with a copy that it has fetched. Pure.
import type { Standing } from '../version.ts';

/**
 * - `keep`: ours has all their work, and more.
 * - `agree`: both have the same, so only their clock is taken.
 * - `follow`, `switch`: theirs becomes current. After a switch, ours is pinned.
 * - `set aside`: ours stays current, and theirs is pinned.
 */
export type Move = 'keep' | 'agree' | 'follow' | 'switch' | 'set aside';

export interface Evidence {
  standing: Standing;
  /** Their clock names a writer of ours. After the loss of a store, it does not. */
  haveMet: boolean;
  /** They have every file of ours, and a conversation if we do. */
  hasAllOfOurs: boolean;
  /** Our transcript has a turn that theirs lacks. */
  hasOwnTurn: boolean;
}

export function moveFor({ standing, haveMet, hasAllOfOurs, hasOwnTurn }: Evidence, force = false): Move {
  if (standing === 'newer') return 'keep';
  if (standing === 'same') return 'agree';
  if (standing === 'missing') return 'follow';
  if (standing === 'overruled') return 'switch';
  const isBehind = standing === 'older' || (!haveMet && hasAllOfOurs);
  if (isBehind && !hasOwnTurn) return 'follow';
  return force ? 'switch' : 'set aside';
}
