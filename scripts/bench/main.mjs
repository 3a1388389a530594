// npm run bench [-- PART…] prints Markdown tables. docs/benchmark.md has the parts and the variables.

import os from 'node:os';
import { installCr, SCALE } from './measure.mjs';
import { comparePeers } from './peers.mjs';
import { remote } from './remote.mjs';
import { busy, risk } from './risk.mjs';
import { said } from './said.mjs';
import { cron, memory, scale, sessions } from './scale.mjs';
import { launch, running } from './wrapper.mjs';

const peers = (workload, rounds) => () => comparePeers(workload, Number(process.env.BENCH_ROUNDS ?? rounds));
const PARTS = {
  risk,
  busy,
  night: peers('night', 9),
  tree: peers('tree', 5),
  pipeline: peers('pipeline', 3),
  launch,
  running,
  sessions,
  cron,
  scale,
  memory,
  said,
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
if (SCALE !== 1) console.log(`A trial: sizes, counts and waits are ${SCALE} of what the tables say.\n`);
for (const name of names) {
  const start = performance.now();
  await PARTS[name]();
  console.error(`${name} took ${((performance.now() - start) / 1000).toFixed(0)} s\n`);
}
