import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { listen, LOOPBACK } from '../../../lib/local/os/loopback.ts';
import { controller, group, replyWith, setEnv, status, understudy } from '../../support/cli.ts';
import { example, save, scratchDirectory } from '../../support/config-files.ts';

const bin = resolve(JSON.parse(readFileSync('package.json', 'utf8')).bin.understudy);

function start(args, cwd) {
  const child = spawn(process.execPath, [bin, ...args], { cwd });
  onTestFinished(() => void child.kill());
  return {
    child,
    ended: Promise.all([once(child, 'close'), text(child.stderr)]).then(([[code], err]) => ({ code, err })),
  };
}

test('the built command finds the file beside it, and adds nothing to stderr', async () => {
  await controller();
  setEnv({ UNDERSTUDY_CONTROLLER: undefined, AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: undefined });
  const { child, ended } = start(['status', '--json'], dirname(save(example)));
  expect(JSON.parse(await text(child.stdout))).toEqual(status());
  expect(await ended).toEqual({ code: 0, err: '' });
  expect(await start(['status'], scratchDirectory()).ended).toEqual({
    code: 2,
    err: expect.stringContaining('No controller is named'),
  });
});

test('the built command signs with a role that its profile assumes', async () => {
  const { calls } = await controller();
  const sts = createServer((_, response) =>
    response.end(`<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASSUMED</AccessKeyId>
      <SecretAccessKey>s</SecretAccessKey></Credentials></AssumeRoleResult></AssumeRoleResponse>`),
  );
  const listener = await listen(sts);
  onTestFinished(() => listener.close());
  const profiles = `[profile base]
    credential_process = echo '{"Version":1,"AccessKeyId":"BASE","SecretAccessKey":"s"}'
    [profile ops]
    source_profile = base
    role_arn = arn:aws:iam::123456789012:role/ops`;
  setEnv({
    AWS_CONFIG_FILE: save(profiles.replaceAll(/^ +/gm, '')),
    AWS_ENDPOINT_URL_STS: `http://${LOOPBACK}:${listener.port}`,
  });
  expect(await start(['status', '--profile', 'ops']).ended).toEqual({ code: 0, err: '' });
  expect(calls[0].signedBy).toContain('Credential=ASSUMED/');
});

test.each(['validate', 'local'])("the built command's %s tells a wrong file from a failure", async (verb) => {
  const { child, ended } = start([verb, '--json'], scratchDirectory());
  expect(JSON.parse(await text(child.stdout)).error).toMatchObject({
    kind: 'usage',
    file: 'understudy.yaml',
  });
  expect(await ended).toMatchObject({ code: 2 });
});

test('--watch outlasts trouble, and ends quietly when its reader leaves', async () => {
  let epoch = 3;
  const busy = { error: { kind: 'failed', message: 'The table is busy.' } };
  const changing = (response) =>
    replyWith({ result: status({ ledger: group({ epoch: ++epoch }) }) })(response);
  await controller({ status: [status(), replyWith(busy), changing] });
  const { child, ended } = start(['status', '--watch', '--json']);
  const seen = [];
  for await (const line of createInterface({ input: child.stdout })) {
    if (seen.push(JSON.parse(line)) === 2) break;
  }
  child.stdout.destroy();
  expect(seen).toEqual([status(), busy]);
  expect(await ended).toEqual({ code: 0, err: '' });
});

test("every verb's help has an example and fits 80 columns", async () => {
  const { out } = await understudy('--help');
  const verbs = [...out.matchAll(/^ {2}([a-z][a-z-]+)/gm)]
    .map(([, verb]) => verb)
    .filter((verb) => verb !== 'help');
  expect(verbs).toContain('confirm-fenced');
  for (const verb of [...verbs, 'local fault']) {
    const help = await understudy(`${verb} --help`);
    expect(help).toMatchObject({ code: 0, out: expect.stringContaining(`Example:\n  understudy ${verb}`) });
    expect(help.out).not.toMatch(/.{81}/);
  }
});
