// npm run bench [-- PART…] prints Markdown tables. BENCH_ROUNDS sets the rounds, and BENCH_TOOLS limits the tools.

import os from 'node:os';
import { installCr } from './measure.mjs';
import { comparePeers } from './peers.mjs';
import { remote } from './remote.mjs';
import { risk } from './risk.mjs';
import { cron, scale, sessions } from './scale.mjs';
import { launch, running } from './wrapper.mjs';

const peers = (workload, rounds) => () => comparePeers(workload, Number(process.env.BENCH_ROUNDS ?? rounds));
const PARTS = {
  risk,
  night: peers('night', 9),
  tree: peers('tree', 5),
  pipeline: peers('pipeline', 3),
  launch,
  running,
  sessions,
  cron,
  scale,
  remote,
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
if (names.some((name) => !Object.hasOwn(PARTS, name))) {
  console.error(`The parts are: ${Object.keys(PARTS).join(', ')}`);
  process.exit(2);
}
installCr();
console.log(
  `Node ${process.version}, ${os.availableParallelism()} cores of ${os.cpus()[0].model}, ${os.type()} ${os.release()}\n`,
);
for (const name of names) await PARTS[name]();
