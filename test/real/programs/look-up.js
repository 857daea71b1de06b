// Asks one name server for an address, and prints "answered" or "silent".
import { Resolver } from 'node:dns/promises';

const resolver = new Resolver({ timeout: 700, tries: 1 });
resolver.setServers([process.argv[2]]);
const error = await resolver.resolve4('ssm.understudy.test').catch((failure) => failure);
process.stdout.write(error.code === 'ENOTFOUND' ? 'answered' : 'silent');
