import { CrError, messageOf } from '../../base/errors.ts';
import { SECOND } from '../../base/units.ts';
import { findClaude, isTooOld, OLDEST_CLAUDE } from '../../claude/program.ts';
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
    if (!version) return { name, detail: `${program} does not report a version`, fix: 'Reinstall Claude Code.' };
    const tooOld = `Update Claude Code. Before ${OLDEST_CLAUDE}, cr cannot save a session while it runs.`;
    return { name, detail: `${program}, ${version}`, fix: isTooOld(version) ? tooOld : undefined };
  } catch (error) {
    return {
      name,
      detail: messageOf(error),
      fix: error instanceof CrError ? error.hints.join(' ') : 'Reinstall Claude Code.',
    };
  }
}
