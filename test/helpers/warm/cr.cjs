// Runs one of cr's commands for each message from its parent, which saves a start of Node for each.
// The bundle is loaded afresh every time, so that no command inherits anything from the one before.
const fs = require('node:fs');
const { createRequire } = require('node:module');
const path = require('node:path');

const cr = process.argv[2];
const { writeSync } = fs;
const { exit } = process;
const answer = process.send.bind(process);
const startTimer = setTimeout;
let output;
let timers;

fs.writeSync = (fd, data, offset, ...rest) => {
  if (fd > 2) return writeSync(fd, data, offset, ...rest);
  const bytes = Buffer.from(data).subarray(offset);
  output[fd].push(bytes);
  return bytes.length;
};
process.send = undefined;
globalThis.setTimeout = (...args) => timers[timers.push(startTimer(...args)) - 1];

process.on('disconnect', () => exit());
process.on('message', ({ args, cwd, env }) => {
  const [listeners, variables] = [process.eventNames(), { ...process.env }];
  output = { 1: [], 2: [] };
  timers = [];
  process.exit = (code) => {
    process.emit('exit', code);
    for (const timer of timers) clearTimeout(timer);
    for (const name of process.eventNames()) if (!listeners.includes(name)) process.removeAllListeners(name);
    for (const name of Object.keys(env)) delete process.env[name];
    Object.assign(process.env, variables);
    process.chdir('/');
    answer({ code, stdout: Buffer.concat(output[1]).toString(), stderr: Buffer.concat(output[2]).toString() });
  };
  process.chdir(cwd);
  process.argv = [process.execPath, cr, ...args];
  Object.assign(process.env, env);
  for (const file of Object.keys(require.cache))
    if (path.dirname(file) === path.dirname(cr)) delete require.cache[file];
  createRequire(cr)(cr);
});
