import type { Daemons } from '../../controller/ports.ts';
import { transition } from './ha-service.ts';
import { masterName } from './jmx.ts';

export const hadoopDaemons: Daemons = { transition, seatOf: masterName };
