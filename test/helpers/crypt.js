import { execFileSync } from 'node:child_process';
import os from 'node:os';
import { RCLONE } from '../../scripts/s3-server.mjs';

/** The variables that make a crypt remote over `folder` the remote. */
export function cryptOver(folder, password = 'dummy-password') {
  const obscured = execFileSync(RCLONE, ['obscure', password], { env: { HOME: os.tmpdir() }, stdio: 'pipe' });
  return {
    CR_REMOTE: 'enc:cr',
    RCLONE_CONFIG_ENC_TYPE: 'crypt',
    RCLONE_CONFIG_ENC_REMOTE: folder,
    RCLONE_CONFIG_ENC_PASSWORD: obscured.toString().trim(),
  };
}
