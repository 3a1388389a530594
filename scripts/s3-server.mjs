// A real S3 server on loopback, for tests and the benchmark, behind a relay that counts traffic and can cut it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';

export const RCLONE = process.env.PATH.split(path.delimiter)
  .map((dir) => path.resolve(dir, 'rclone'))
  .find((file) => fs.existsSync(file));

export const DUMMY = { key: 'dummy-key', secret: 'dummy-secret', password: 'dummy-password' };

/** Serves `dir`, which gets one bucket. */
export async function startS3(dir) {
  const bucket = path.join(dir, 'data/bucket');
  fs.mkdirSync(bucket, { recursive: true });
  const env = { HOME: dir, TMPDIR: dir };
  const flags = ['--addr=127.0.0.1:0', `--auth-key=${DUMMY.key},${DUMMY.secret}`];
  const server = spawn(RCLONE, ['serve', 's3', path.dirname(bucket), ...flags], {
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const closed = once(server, 'close');
  const port = await new Promise((resolve, reject) => {
    let log = '';
    server.stderr.on('data', (data) => {
      log = (log + data).slice(-4096);
      const match = /http:\/\/127\.0\.0\.1:(\d+)\//.exec(log);
      if (match) resolve(Number(match[1]));
    });
    closed.then(() => reject(new Error(`rclone serve s3 ended: ${log}`)), reject);
  });

  const s3 = {
    bucket,
    traffic: { requests: 0, up: 0, down: 0 },
    /** Set to 'silent', 'full', or the number of bytes after which any one transfer is cut. */
    fault: undefined,
    /** How many more requests are answered with 429. */
    throttled: 0,
    /** Gives a sandbox the remotes `s3:` and `s3crypt:`. */
    configure(box, { secret = DUMMY.secret, password = DUMMY.password } = {}) {
      const obscured = execFileSync(RCLONE, ['obscure', password], { env, encoding: 'utf8', stdio: 'pipe' }).trim();
      box.env.RCLONE_CONFIG = path.join(box.home, 'rclone.conf');
      const lines = [
        ...['[s3]', 'type = s3', 'provider = Rclone', 'env_auth = false', 'region = us-east-1'],
        ...[`endpoint = http://127.0.0.1:${relay.address().port}`, `access_key_id = ${DUMMY.key}`],
        ...[
          `secret_access_key = ${secret}`,
          '[s3crypt]',
          'type = crypt',
          'remote = s3:bucket',
          `password = ${obscured}`,
        ],
      ];
      fs.writeFileSync(box.env.RCLONE_CONFIG, lines.join('\n'));
    },
    /** Makes the server notice files that were put straight into its folder. */
    rescan: () => server.kill('SIGHUP'),
    async stop() {
      relay.close().closeAllConnections();
      server.kill('SIGKILL');
      await closed;
    },
  };
  const relay = http.createServer((request, response) => forward(s3, port, request, response));
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  return s3;
}

function forward(s3, port, request, response) {
  const { method, url, headers } = request;
  s3.traffic.requests++;
  if (s3.fault === 'silent') return;
  if (s3.throttled > 0) {
    s3.throttled--;
    request.resume().on('end', () => response.writeHead(429).end('<Error><Code>SlowDown</Code></Error>'));
    return;
  }
  if (s3.fault === 'full' && method === 'PUT' && Number(headers['content-length']) > 0) {
    request.resume().on('end', () => response.writeHead(403).end('<Error><Code>QuotaExceeded</Code></Error>'));
    return;
  }
  const onward = http.request({ host: '127.0.0.1', port, method, path: url, headers, agent: false });
  const cut = () => {
    onward.destroy();
    request.socket.destroy();
  };
  const relayBody = (from, to, direction) => {
    let bytes = 0;
    from.on('error', cut).on('data', ({ length }) => {
      s3.traffic[direction] += length;
      bytes += length;
      if (bytes > s3.fault) cut();
    });
    from.pipe(to);
  };
  onward
    .on('error', cut)
    .on('response', (answer) => relayBody(answer, response.writeHead(answer.statusCode, answer.headers), 'down'));
  relayBody(request, onward, 'up');
}
