/** What a guest boots: Debian's kernel for this processor, and a RAM disk with BusyBox and this Node.js. */
import { execFile } from 'node:child_process';
import { chmodSync, cpSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { cached } from '../cache.ts';
import { pathOf, requirePrograms } from '../needs.ts';

const run = promisify(execFile);

const PLATFORMS = {
  arm64: {
    qemu: 'qemu-system-aarch64',
    qemuPackage: 'qemu-system-arm',
    kernelPackage: 'linux-image-cloud-arm64',
    machine: ['-machine', 'virt', '-cpu', 'cortex-a72'],
    console: 'ttyAMA0',
  },
  x64: {
    qemu: 'qemu-system-x86_64',
    qemuPackage: 'qemu-system-x86',
    kernelPackage: 'linux-image-cloud-amd64',
    machine: ['-machine', 'q35', '-cpu', 'max'],
    console: 'ttyS0',
  },
};

/** Those of the network card and of softdog, and what they depend on. */
const MODULE = /^(virtio(_ring|_net|_pci\w*)?|(net_)?failover|dimlib|watchdog|softdog)\.ko/;

/** Resolves with the words that boot it. `files` maps a path in the guest to a file of this machine. */
export async function buildImage(directory: string, files: Record<string, string>): Promise<string[]> {
  const platform = PLATFORMS[process.arch];
  if (!platform) throw new Error(`There is no guest for ${process.arch}; use an arm64 or x64 machine.`);
  requirePrograms({ [platform.qemu]: platform.qemuPackage, busybox: 'busybox', cpio: 'cpio' });
  const kernel = await fetchKernel(platform.kernelPackage);
  const kernelFiles = readdirSync(kernel, { recursive: true, encoding: 'utf8' });
  const named = (pattern: RegExp) => kernelFiles.filter((path) => pattern.test(basename(path)));
  const modules = named(MODULE).map((path) => [path.replace(/^usr\//, ''), join(kernel, path)]);

  const programs = { '/bin/node': process.execPath, '/bin/busybox': pathOf('busybox') };
  const contents = {
    ...programs,
    ...(await librariesOf(Object.values(programs))),
    ...Object.fromEntries(modules),
    '/init': fileURLToPath(new URL('init.sh', import.meta.url)),
    ...files,
  };
  const [root, disk] = [join(directory, 'root'), join(directory, 'initrd.cpio')];
  for (const [path, file] of Object.entries(contents)) cpSync(realpathSync(file), join(root, path));
  chmodSync(join(root, 'init'), 0o755);
  await run('sh', ['-c', 'find . | cpio --create --format=newc --quiet >"$0"', disk], { cwd: root });
  rmSync(root, { recursive: true });

  const boot = ['-kernel', join(kernel, named(/^vmlinuz-/)[0]), '-initrd', disk];
  return [
    platform.qemu,
    ...platform.machine,
    ...boot,
    '-append',
    `console=${platform.console} quiet panic=-1`,
  ];
}

/** It is unpacked into the cache, and never installed. */
async function fetchKernel(metapackage: string): Promise<string> {
  const needs = `This test needs Debian's ${metapackage}, which it downloads. On Debian, run: apt-get update`;
  const apt = (program: string, words: string[], cwd?: string) =>
    run(program, words, { cwd }).catch((cause: unknown) => {
      throw new Error(needs, { cause });
    });
  const [name] = /linux-image-\d\S+/.exec((await apt('apt-cache', ['depends', metapackage])).stdout) ?? [];
  if (name === undefined) throw new Error(needs);
  return cached(name, async (directory) => {
    await apt('apt-get', ['download', name], directory);
    await run('sh', ['-c', 'dpkg-deb --extract ./*.deb . && rm ./*.deb'], { cwd: directory });
  });
}

/** Each keeps its path. ldd fails for a static program, which needs none. */
async function librariesOf(programs: string[]): Promise<Record<string, string>> {
  const lists = await Promise.all(programs.map((program) => run('ldd', [program]).catch(() => undefined)));
  const paths = lists.flatMap((list) => list?.stdout.match(/\/\S+(?= \(0x)/g) ?? []);
  return Object.fromEntries(paths.map((path) => [path, path]));
}
