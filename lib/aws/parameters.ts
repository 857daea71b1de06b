import { GetParameterCommand } from '@aws-sdk/client-ssm';
import { type Clock, SECOND } from '../base/time.ts';
import type { Ports } from '../effects/ports.ts';
import type { SecretSource } from '../kinds/probes/common/secrets.ts';
import { Caller } from '../sdk/call.ts';
import { hasCode, isDenial } from '../sdk/errors.ts';
import type { SsmClient } from './commands.ts';

const DEADLINE = 3 * SECOND;

/** Reads probes' secrets from Parameter Store. */
export class SsmParameters implements SecretSource {
  readonly #client: SsmClient;
  readonly #caller: Caller;
  readonly #telemetry: Pick<Ports['telemetry'], 'trouble'>;

  constructor(client: SsmClient, clock: Clock, telemetry: Pick<Ports['telemetry'], 'trouble'>) {
    this.#client = client;
    this.#caller = new Caller(clock, DEADLINE);
    this.#telemetry = telemetry;
  }

  async read(name: string): Promise<string> {
    try {
      const { Parameter } = await this.#caller.read('GetParameter', (options) =>
        this.#client.send(new GetParameterCommand({ Name: name, WithDecryption: true }), options),
      );
      if (Parameter?.Type === 'SecureString' && Parameter.Value) return Parameter.Value;
      throw new Error('it is not a SecureString');
    } catch (error) {
      // A watcher that still has a value reports no probe error, so this is the only sign.
      this.#telemetry.trouble(`Cannot read the parameter ${name}`, error);
      if (hasCode(error, 'ParameterNotFound')) throw new Error('it does not exist', { cause: error });
      if (isDenial(error)) throw new Error('access to it or to its key is denied', { cause: error });
      throw error;
    }
  }
}
