#!/usr/bin/env node
// Behaves like Claude Code where cr can see it: the session folder, the transcript, the pid file and the hooks.
// Its "agent" is the shell script in STAND_IN_SCRIPT, which finds its folders in $SCRATCH and $TASKS.
// With STAND_IN_NODE_SCRIPT it is that JavaScript instead, for systems that have no sh.
// It shares no code with cr, so that it cannot share a mistake.
import { spawn, spawnSync } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

const { env } = process;
const args = process.argv.slice(2).flatMap((arg) => (arg.startsWith('--resume=') ? arg.split('=') : arg));
if (args.includes('--version')) {
  console.log('0.0.0 (stand-in)');
  process.exit(0);
}
const optionValue = (...flags) => args.find((_, i) => flags.includes(args[i - 1]));
const resumed = optionValue('--resume', '-r');
const isFork = args.includes('--fork-session');
const id = (isFork ? undefined : resumed) ?? optionValue('--session-id') ?? env.STAND_IN_ID ?? randomUUID();
const cwd = fs.realpathSync('.');
const slug = cwd.replace(/[^a-zA-Z0-9]/g, '-');
const project =
  process.platform === 'win32'
    ? ['claude', createHash('sha256').update(slug.toLowerCase()).digest('hex').slice(0, 16)]
    : [`claude-${process.getuid()}`, slug];
const folder = path.join(fs.realpathSync(env.CLAUDE_CODE_TMPDIR || env.TMPDIR || env.TEMP), ...project, id);
const [SCRATCH, TASKS] = ['scratchpad', 'tasks'].map((name) => path.join(folder, name));
const configDir = env.CLAUDE_CONFIG_DIR || path.join(os.homedir(), '.claude');
const pidFile = path.join(configDir, 'sessions', `${process.pid}.json`);
const projects = path.join(configDir, 'projects');
const transcriptIn = (name) => path.join(projects, name, `${id}.jsonl`);
const earlier = resumed && fs.existsSync(projects) && fs.readdirSync(projects).map(transcriptIn).find(fs.existsSync);
const transcript = earlier || transcriptIn(slug);

for (const dir of [SCRATCH, TASKS, path.dirname(pidFile), path.dirname(transcript)])
  fs.mkdirSync(dir, { recursive: true, mode: 0o700 });
if (!env.STAND_IN_NO_PID_FILE) fs.writeFileSync(pidFile, JSON.stringify({ pid: process.pid, sessionId: id, cwd }));
runHooks('SessionStart', { source: isFork ? 'fork' : resumed ? 'resume' : 'startup' });
runHooks('UserPromptSubmit');
fs.appendFileSync(
  transcript,
  `${JSON.stringify({ type: 'user', cwd, message: { content: optionValue('-p', '--name') ?? 'a prompt' } })}\n`,
);

// Before the agent starts: a test sends its signal as soon as that says that it is ready.
for (const signal of ['SIGTERM', 'SIGHUP']) process.on(signal, () => end(128 + os.constants.signals[signal]));
// SIGUSR2 stands for the user sending another prompt.
process.on('SIGUSR2', () => runHooks('UserPromptSubmit'));

const [program, ...words] = env.STAND_IN_NODE_SCRIPT
  ? [process.execPath, '-e', env.STAND_IN_NODE_SCRIPT]
  : ['sh', '-c', env.STAND_IN_SCRIPT ?? ''];
const agent = spawn(program, words, { stdio: 'inherit', env: { ...env, SCRATCH, TASKS } });
const end = (code) => {
  agent.kill('SIGKILL');
  fs.rmSync(pidFile, { force: true });
  process.exit(code);
};
agent.on('exit', (code) => end(code ?? 1));

function runHooks(event, fields) {
  if (args.includes('--bare')) return;
  const plugins = (env.CLAUDE_CODE_PLUGIN_DIRS ?? '').split(path.delimiter).filter(Boolean);
  const files = [path.join(configDir, 'settings.json'), ...plugins.map((dir) => path.join(dir, 'hooks/hooks.json'))];
  const input = JSON.stringify({ hook_event_name: event, session_id: id, cwd, scratchpad_dir: SCRATCH, ...fields });
  for (const { command, args: hookArgs } of files.flatMap((file) => handlersIn(file, event))) {
    const { stdout } = spawnSync(command, hookArgs ?? [], {
      shell: !hookArgs,
      input,
      encoding: 'utf8',
      env: { ...env, CLAUDE_PID: process.pid },
    });
    if (!stdout) continue;
    const { systemMessage, hookSpecificOutput } = JSON.parse(stdout);
    if (hookSpecificOutput)
      fs.appendFileSync(path.join(configDir, 'told-to-the-model'), `${hookSpecificOutput.additionalContext}\n`);
    if (systemMessage && !args.includes('-p')) console.log(systemMessage);
  }
}

function handlersIn(file, event) {
  try {
    return JSON.parse(fs.readFileSync(file, 'utf8')).hooks[event].flatMap((group) => group.hooks);
  } catch {
    return [];
  }
}
