import { expect, test } from 'vitest';
import { awsError, controller, replyWith, setEnv, understudy } from '../../support/cli.ts';
import { edited, save } from '../../support/config-files.ts';

async function expectOneLine(line, code, words) {
  const result = await understudy(line);
  expect(result).toMatchObject({ code, out: '' });
  expect(result.err.trimEnd().split('\n')).toEqual([expect.stringContaining(words)]);
}

test('the controller is named by the flag, else the environment, else the file', async () => {
  await controller();
  const halfEdited = save(edited('name: prod', 'name: filed', edited('health:', 'helth:')));
  await expectOneLine(
    'status --controller flagged',
    1,
    'No controller named flagged is deployed in us-east-1',
  );
  expect((await understudy(['status', '--config', halfEdited])).code).toBe(0);
  setEnv({ UNDERSTUDY_CONTROLLER: undefined });
  await expectOneLine(['status', '--config', halfEdited], 1, 'No controller named filed');
  await expectOneLine('status --controller a/b', 2, 'not a controller name');
});

test('a profile gives the credentials and the region, unless a region is named', async () => {
  const { calls } = await controller();
  setEnv({
    AWS_CONFIG_FILE: save('[profile ops]\nregion=eu-west-2\naws_access_key_id=OPS\naws_secret_access_key=x'),
    AWS_ACCESS_KEY_ID: undefined,
    AWS_REGION: undefined,
  });
  await understudy('status --profile ops');
  setEnv({ AWS_PROFILE: 'ops' });
  await understudy('status --region ap-south-1');
  expect(calls.map(({ signedBy }) => /=(\w+)\/\d+\/([\w-]+)/.exec(signedBy).slice(1))).toEqual([
    ['OPS', 'eu-west-2'],
    ['OPS', 'ap-south-1'],
  ]);
});

test.each([
  ['No AWS credentials', 'status', { AWS_ACCESS_KEY_ID: undefined }],
  ['for profile nobody', 'status --profile nobody', {}],
  ['No AWS region', 'status', { AWS_REGION: undefined }],
  ['give --region', 'status --region a/b', {}],
])('says "%s" in one line', async (words, line, variables) => {
  await controller();
  setEnv(variables);
  await expectOneLine(line, 2, words);
});

test.each([
  ['lambda:InvokeFunction on understudy-prod-operate', 1, awsError(403, 'AccessDeniedException')],
  ['sign in again', 2, awsError(403, 'ExpiredTokenException')],
  ['see its logs', 1, replyWith({ errorMessage: 'out of\nmemory' }, { 'x-amz-function-error': 'Unhandled' })],
  ['did not answer as Understudy does', 1, replyWith('hello')],
  ['No such node.', 2, replyWith({ error: { kind: 'usage', message: 'No such node.' } })],
  ['The table is busy.', 1, replyWith({ error: { kind: 'failed', message: 'The table is busy.' } })],
  ['no answer in time', 1, () => 'never answers'],
])('says "%s" in one line', async (words, code, reply) => {
  await controller({ request: [reply] });
  await expectOneLine('resume ledger --timeout 1s', code, words);
});

test('names an endpoint that cannot be reached', async () => {
  (await controller()).close();
  await expectOneLine('status', 1, `Cannot reach Lambda at ${process.env.AWS_ENDPOINT_URL} (ECONNREFUSED)`);
});
