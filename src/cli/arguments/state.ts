import { UsageError } from '../../base/errors.ts';
import { tidy } from '../../base/units.ts';
import type { Context } from '../../session/context.ts';
import type { Session } from '../../session/lookup.ts';
import { OUTCOMES, outcomeOf, runStateReader } from '../../session/return/run-state.ts';

/** Reads `--state`, which is one state or several with commas between them. */
export function stateTest(context: Context, typed: string | undefined): (session: Session) => boolean {
  if (typed === undefined) return () => true;
  const wanted = typed.split(',').map((word) => {
    const outcome = OUTCOMES.find((name) => name === tidy(word).replace(/^cut[ _]?off$/, 'cut-off'));
    if (!outcome)
      throw new UsageError(`"${word}" is not a state`, [
        `Give ${OUTCOMES.join(', ')}, or several: failed,cut-off`,
        'A run that a signal stopped is cut-off.',
      ]);
    return outcome;
  });
  const stateOf = runStateReader(context);
  return ({ id, manifest }) => wanted.some((outcome) => outcome === outcomeOf(stateOf(id, manifest)));
}
