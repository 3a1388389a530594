import { EXIT } from '../../../base/errors.ts';
import type { Context } from '../../../session/context.ts';
import { checkUp } from '../../../setup/checks/all.ts';
import { fitted, print, printJson, STDOUT } from '../../output.ts';

const LABEL_WIDTH = 15;

export async function check(context: Context, options: { json?: boolean }): Promise<number> {
  const findings = await checkUp(context);
  const ok = findings.every(({ fix }) => !fix);
  if (options.json)
    printJson({ ok, checks: findings.map(({ name, detail, fix }) => ({ name, ok: !fix, detail, fix })) });
  else {
    for (const { name, detail, fix } of findings) {
      printBeside(`${fix ? '!' : ' '} ${name}`, detail);
      if (fix) printBeside('fix:'.padStart(LABEL_WIDTH - 1), fix);
    }
  }
  return ok ? EXIT.done : EXIT.incomplete;
}

function printBeside(label: string, text: string): void {
  const lines = fitted(STDOUT, text, LABEL_WIDTH);
  print(...lines.map((line, i) => (i === 0 ? label : '').padEnd(LABEL_WIDTH) + line));
}
