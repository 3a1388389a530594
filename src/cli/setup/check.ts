import { EXIT } from '../../base/errors.ts';
import { checkUp } from '../../wrapper/checkup.ts';
import type { Context } from '../../wrapper/context.ts';
import { print, printJson } from '../output.ts';

export async function check(context: Context, options: { json?: boolean }): Promise<number> {
  const findings = await checkUp(context);
  const ok = findings.every(({ fix }) => !fix);
  if (options.json)
    printJson({ ok, checks: findings.map(({ name, detail, fix }) => ({ name, ok: !fix, detail, fix })) });
  else {
    for (const { name, detail, fix } of findings) {
      print(`${fix ? '!' : ' '} ${name.padEnd(10)} ${detail}`);
      if (fix) print(`  ${'fix:'.padStart(10)} ${fix}`);
    }
  }
  return ok ? EXIT.done : EXIT.incomplete;
}
