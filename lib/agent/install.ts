import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const PROGRAM = '/usr/local/lib/understudy/understudy-agent.cjs';
const UNIT = '/etc/systemd/system/understudy-agent.service';

export function unitFile(words: string[]): string {
  const command = [process.execPath, '--max-semi-space-size=1', PROGRAM, ...words].map(quote).join(' ');
  return `[Unit]
Description=Understudy agent: stands this node down when it loses its lease
# At shutdown it must let go of its lease before the network goes.
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStartPre=-/sbin/modprobe softdog soft_margin=2
ExecStart=${command}
# A successor that is confirmed in time saves the host from its watchdog.
Restart=always
RestartSec=100ms
RestartPreventExitStatus=2
# What a demote command starts belongs to the service.
KillMode=process
# A stall of the agent resets the host.
CPUWeight=10000
MemoryMin=96M
MemorySwapMax=0
OOMScoreAdjust=-900

[Install]
WantedBy=multi-user.target
`;
}

/** Returns the files that it wrote. Each is replaced atomically, so an agent that restarts meanwhile still runs. */
export function install(root: string, program: string, words: string[]): string[] {
  return Object.entries({ [PROGRAM]: readFileSync(program), [UNIT]: unitFile(words) }).map(
    ([path, content]) => {
      const file = join(root, path);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(`${file}.new`, content, { mode: 0o644, flush: true });
      renameSync(`${file}.new`, file);
      return file;
    },
  );
}

/** Quotes a word for systemd, which would otherwise expand `%` and `$`. */
function quote(word: string): string {
  return /^[\w./:=@+-]+$/.test(word) ? word : JSON.stringify(word).replaceAll(/[%$]/g, '$&$&');
}
