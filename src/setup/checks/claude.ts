import { CrError, messageOf } from '../../base/errors.ts';
import { SECOND } from '../../base/units.ts';
import { findClaude } from '../../claude/program.ts';
import { spawnProgram } from '../../run/child.ts';
import { ownScript } from '../../session/context.ts';
import type { Finding } from './finding.ts';

export async function claudeFinding(): Promise<Finding> {
  const name = 'claude';
  try {
    const program = findClaude(process.env, ownScript());
    const child = await spawnProgram(program, ['--version'], {
      stdio: ['ignore', 'pipe', 'ignore'],
      timeout: 10 * SECOND,
      killSignal: 'SIGKILL',
    });
    const version = await new Promise<string>((resolve, reject) => {
      child.on('error', reject).on('close', () => resolve(''));
      child.stdout?.once('data', (data) => resolve(String(data).split('\n')[0]?.trim() ?? ''));
    });
    return version
      ? { name, detail: `${program}, ${version}` }
      : { name, detail: `${program} does not report a version`, fix: 'Reinstall Claude Code.' };
  } catch (error) {
    return {
      name,
      detail: messageOf(error),
      fix: error instanceof CrError ? error.hints.join(' ') : 'Reinstall Claude Code.',
    };
  }
}
