import { EXIT } from '../../../base/errors.ts';
import type { Context } from '../../../session/context.ts';
import { checkUp } from '../../../setup/checks/all.ts';
import { printBeside, printJson } from '../../output.ts';

const LABEL_WIDTH = 15;

export async function check(context: Context, options: { json?: boolean }): Promise<number> {
  const findings = await checkUp(context);
  const ok = findings.every(({ fix }) => !fix);
  if (options.json)
    printJson({ ok, checks: findings.map(({ name, detail, fix }) => ({ name, ok: !fix, detail, fix })) });
  else {
    for (const { name, detail, fix } of findings) {
      printBeside(`${fix ? '!' : ' '} ${name}`.padEnd(LABEL_WIDTH), detail);
      if (fix) printBeside('fix: '.padStart(LABEL_WIDTH), fix);
    }
  }
  return ok ? EXIT.done : EXIT.incomplete;
}
