// Preloaded into cr. After each call that can change a disk, it logs what the folder DISK holds and what was synced.
// It looks at the folder and not at the call, so it also sees what rclone did.
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');

const { DISK, DISK_LOG, DISK_IMAGE, DISK_WATCHES, KILL_AT_SYNC } = process.env;
const CHANGES = `appendFile copyFile ftruncate link mkdir open rename rm rmdir symlink truncate unlink write writeFile`;
const real = { ...fs };
const HANDOVER = `${DISK_LOG}.handover`;
const earlier = real.existsSync(HANDOVER) ? JSON.parse(real.readFileSync(HANDOVER, 'utf8')) : {};
let ids = new Map(earlier.ids);
let lastId = earlier.lastId ?? 0;
let syncs = 0;
let lastLine;
let lines = 0;
let isLooking = false;

const inodeOf = ({ ino, birthtimeNs }) => `${ino}-${birthtimeNs}`;

/** Each file's bytes and each folder's names, by an id that, unlike an inode number, is never used again. */
function look() {
  const [nodes, seen] = [{}, new Map()];
  const visit = (file) => {
    const stats = real.lstatSync(file, { bigint: true });
    const id = seen.get(inodeOf(stats)) ?? ids.get(inodeOf(stats)) ?? lastId++;
    seen.set(inodeOf(stats), id);
    nodes[id] = stats.isDirectory() ? namesIn(file) : real.readFileSync(file, 'base64');
    return id;
  };
  const namesIn = (dir) => {
    const names = {};
    for (const name of real.readdirSync(dir)) {
      try {
        names[name] = visit(`${dir}/${name}`);
      } catch (error) {
        if (error.code !== 'ENOENT') throw error;
      }
    }
    return names;
  };
  visit(DISK);
  ids = seen;
  return nodes;
}

function record(fieldsOf = () => ({})) {
  if (isLooking) return;
  isLooking = true;
  const nodes = look();
  const isAcknowledged = DISK_WATCHES !== undefined && !real.existsSync(DISK_WATCHES);
  const moment = { nodes, isAcknowledged, ...fieldsOf(nodes) };
  const line = JSON.stringify(moment);
  if (line !== lastLine) {
    real.appendFileSync(DISK_LOG, `${line}\n`);
    // Nothing reaches a real disk between syncs.
    if (DISK_IMAGE && (moment.synced || moment.isLast))
      execFileSync('cp', ['--sparse=always', DISK_IMAGE, `${DISK_IMAGE}.${lines}`]);
    lines++;
  }
  lastLine = line;
  isLooking = false;
}

/** A sync covers what the file held when it began. Returns the function to call when it has ended. */
function beginSync(fd) {
  let synced;
  record((nodes) => {
    const id = ids.get(inodeOf(real.fstatSync(fd, { bigint: true })));
    if (id !== undefined) synced = { id, bytes: typeof nodes[id] === 'string' ? nodes[id] : undefined };
    return {};
  });
  if (synced && ++syncs === Number(KILL_AT_SYNC)) {
    real.writeFileSync(HANDOVER, JSON.stringify({ ids: [...ids], lastId }));
    process.kill(process.pid, 'SIGKILL');
  }
  return () => record(() => ({ synced }));
}

for (const name of CHANGES.split(' ').map((word) => `${word}Sync`)) {
  fs[name] = (...args) => {
    const result = real[name](...args);
    record();
    return result;
  };
}
for (const name of ['fsync', 'fdatasync']) {
  fs[`${name}Sync`] = (fd) => {
    const endSync = beginSync(fd);
    real[`${name}Sync`](fd);
    endSync();
  };
  fs[name] = (fd, callback) => {
    const endSync = beginSync(fd);
    real[name](fd, (error) => {
      endSync();
      callback(error);
    });
  };
}

record();
process.on('exit', (code) => record(() => ({ isAcknowledged: code === 0, isLast: true })));
