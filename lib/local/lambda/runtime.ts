/** A program: one execution environment of a Lambda function. Its arguments are the bundle, and `mapped` or `real`. */
import { createRequire } from 'node:module';
import type { FromRuntime, Outcome, ToRuntime } from './messages.ts';
import { joinNetwork } from './network.ts';

type Invocation = Extract<ToRuntime, { kind: 'invoke' }>;
type Handler = (event: unknown, context: object) => Promise<unknown>;

const [, , bundle, network] = process.argv;
if (!bundle) throw new Error('Name the bundle to run.');

const lookups = new Map<number, (port: number | undefined) => void>();
let lastLookup = 0;

function send(message: FromRuntime): void {
  process.send?.(message);
}

function lookUp(host: string, port: number): Promise<number | undefined> {
  return new Promise((resolve) => {
    lookups.set(++lastLookup, resolve);
    send({ kind: 'route', id: lastLookup, host, port });
  });
}

if (network !== 'real') joinNetwork(lookUp);

const { handler } = createRequire(import.meta.url)(bundle) as { handler: Handler };

async function invoke({ event, requestId, deadline }: Invocation): Promise<Outcome> {
  const { AWS_LAMBDA_FUNCTION_NAME: functionName, AWS_REGION: region } = process.env;
  try {
    const result = await handler(event, {
      awsRequestId: requestId,
      functionName,
      functionVersion: '$LATEST',
      invokedFunctionArn: `arn:aws:lambda:${region}:000000000000:function:${functionName}`,
      logGroupName: `/aws/lambda/${functionName}`,
      logStreamName: String(process.pid),
      getRemainingTimeInMillis: () => deadline - Date.now(),
    });
    return { result: result ?? null };
  } catch (thrown) {
    console.error(thrown);
    const error = thrown instanceof Error ? thrown : new Error(String(thrown));
    return { error: { errorType: error.name, errorMessage: error.message } };
  }
}

process.on('disconnect', () => process.exit());
process.on('message', (message: ToRuntime) => {
  if (message.kind === 'invoke') {
    void invoke(message).then((outcome) => send({ kind: 'outcome', outcome }));
  } else {
    lookups.get(message.id)?.(message.port);
    lookups.delete(message.id);
  }
});
