/** The keys of a group as users write them. Each description is shown by editors and in the reference. */
import { z } from 'zod';
import { awsId, command, distinct, duration, name, port } from '../base/fields.ts';
import { followers } from '../guard/followers.ts';
import { hooks } from '../guard/hooks.ts';
import { groupProbeSchema, positionProbeSchema } from '../kinds/probes/index.ts';
import { addressSchema } from '../kinds/resources/index.ts';
import { volumesSchema } from '../kinds/resources/volume/definition.ts';
import { serviceSchema } from '../kinds/services/index.ts';

export const MAX_NODES = 9;

const node = z.strictObject({
  instanceId: awsId('i', 'an instance id').describe('The EC2 instance. Each node of a group needs its own.'),
  priority: z
    .int()
    .min(0)
    .max(1000)
    .default(1)
    .describe(
      'Among standbys that hold the same data, the one with the highest priority is promoted. A ' +
        'node with priority 0 is never promoted, so at least two nodes need more than 0.',
    ),
});

const nodes = z.record(name, node).superRefine((byName, context) => {
  const report = (message: string, ...path: string[]) => context.addIssue({ code: 'custom', path, message });
  const entries = Object.entries(byName);
  if (entries.length < 2 || entries.length > MAX_NODES) {
    report(`has ${entries.length}; give a group 2 to ${MAX_NODES} nodes`);
  } else if (entries.filter(([, { priority }]) => priority !== 0).length < 2) {
    report('priority 0 is never promoted, so nothing could take over; give two nodes a priority above 0');
  }
  const owners = new Map<string, string>();
  for (const [key, { instanceId }] of entries) {
    const owner = owners.get(instanceId);
    if (owner === undefined) owners.set(instanceId, key);
    else report(`${instanceId} is already node ${owner}; give each node its own instance`, key, 'instanceId');
  }
});

const requirement = z.enum(['inactive', 'isolated', 'address']);
export const fenceMethod = z.enum(['demote', 'replication', 'lease', 'command', 'isolate', 'stop']);

const fenceMethods = z
  .array(fenceMethod)
  .superRefine(distinct((method) => method))
  .refine(
    (methods) =>
      [...new Set(methods)].join() === fenceMethod.options.filter((one) => methods.includes(one)).join(),
    `out of order; list them as they are tried: ${fenceMethod.options.join(', ')}`,
  );

export const groupFields = z.strictObject({
  nodes: nodes.describe('The 2 to 9 nodes of the group, by name.'),
  health: groupProbeSchema
    .optional()
    .describe(
      'Passes while the node works. It is required, except that databases and Hadoop bring their ' +
        'own, and that a service set has one for each member instead.',
    ),
  role: groupProbeSchema
    .optional()
    .describe(
      'Passes only on a node that acts as active, so it must be able to fail while `health` passes. ' +
        'Giving it says that the service of `service.commands` runs on the standbys too. Other kinds ' +
        'of service take none.',
    ),
  ready: groupProbeSchema
    .optional()
    .describe(
      'Passes on a standby that is fit to be promoted, so it decides how much data you are prepared ' +
        'to lose. Without it, any healthy standby may be promoted, however far behind it is. It must ' +
        'differ from `role`, and a service that runs on the active only cannot have it.',
    ),
  position: positionProbeSchema
    .optional()
    .describe(
      'Answers how much data a node has, as a whole number of up to 40 digits that is higher for ' +
        'more data. The standby with the highest position is promoted. On a standby, count what has ' +
        'been received, even if it has not been applied yet. It needs `service.commands` and a `role` ' +
        'probe, and every node is asked once a second.',
    ),
  firstActive: name
    .optional()
    .describe(
      'The node to promote if the first deploy finds no node active. Without it, a group with ' +
        '`service.commands` raises an alarm and waits for you, because a mistyped probe could be ' +
        'hiding the real active.',
    ),
  service: serviceSchema
    .optional()
    .describe(
      'What runs on the nodes, and how Understudy promotes and demotes it. Without a service, every ' +
        'node runs in the same way, and a failover only moves the addresses.',
    ),
  addresses: z
    .array(addressSchema)
    .max(8)
    .default([])
    .describe(
      'Where clients find the active. Understudy moves them all to the new active once the old one ' +
        'is fenced. A group without a service needs at least one.',
    ),
  volumes: volumesSchema
    .default([])
    .describe(
      'EBS volumes that are attached to the active and mounted there before its service starts. The ' +
        'service must run on the active only, and `fencing.require` must be `inactive`. The fencing ' +
        'methods `lease` and `command` are refused, since neither proves that the old active has ' +
        'unmounted a volume.',
    ),
  standby: z
    .enum(['running', 'stopped'])
    .default('running')
    .describe(
      'With `stopped`, Understudy keeps the standbys powered off, so that they cost only their ' +
        'disks, and starts one when it is needed. It also starts each once a week, and after a change ' +
        'to the group, to prove that it still works. The service must run on the active only, `stop` ' +
        'must be among `fencing.methods`, and the nodes may be in no other group. EC2 may have no ' +
        'capacity when a standby is started.',
    ),
  followers: followers
    .optional()
    .describe(
      'Other instances, such as workers, that are told which node is active. They are told after ' +
        'each takeover and again every 90 seconds, and no failover waits for them. Each needs the SSM ' +
        'agent and a POSIX shell.',
    ),
  hooks: hooks
    .optional()
    .describe(
      'Commands that run when a node gains or loses the addresses, in a group without a service. No ' +
        'move waits for them, so `gained` may run on one node before `lost` has run on the other. A ' +
        'hook may run twice, and one that fails is tried again, after a second at first and in the ' +
        'end every five minutes.',
    ),
  fencing: z
    .strictObject({
      require: requirement
        .optional()
        .describe(
          'What must be proved of the old active. `inactive` means that it no longer acts as active. ' +
            '`isolated` means that it takes no new connections, though open ones live on. `address` means ' +
            'that taking its clients away is enough, as when the storage rejects a stale writer. The ' +
            'default depends on the kind of service.',
        ),
      methods: fenceMethods
        .optional()
        .describe(
          'The ways to get that proof, listed in the order in which they are tried. The default depends ' +
            'on the kind of service. If you change `require` from its own default, they are `demote`, ' +
            '`isolate` and `stop` for `inactive`, the first two for `isolated`, and `demote` for `address`. ' +
            'A group without a service has no `demote`.',
        ),
      command: command
        .optional()
        .describe(
          'Your own way to fence a node. It runs when a demotion has failed or the node cannot be ' +
            'reached, on the node being promoted, or on the active if a standby is being fenced. It must ' +
            'exit 0 only once the other node cannot act as active, so a command that cannot fail is ' +
            'refused unless `require` is `address`. Giving it adds `command` to the default methods. It ' +
            'needs a service.',
        ),
      allowDestructiveStop: z
        .boolean()
        .default(false)
        .describe(
          'Lets the `stop` method stop an instance even when that destroys something: one with instance ' +
            'store, a member of an Auto Scaling group, or a one-time Spot instance.',
        ),
      isolationDelay: duration('0s', '1m')
        .prefault('2s')
        .describe(
          'How long Understudy waits for a change of security groups to take effect before it counts a ' +
            'node as isolated.',
        ),
    })
    .prefault({})
    .describe('How Understudy makes sure that the old active has stopped before it promotes another node.'),
  probeEvery: duration('50ms', '10s')
    .prefault('200ms')
    .describe(
      "How often the active's health is probed. Other probes run once a second, or at this interval " +
        'if it is longer.',
    ),
  failAfter: z
    .strictObject({
      unhealthy: duration('100ms', '10m')
        .prefault('1s')
        .describe('How long the node may go on answering new probes that it is not healthy.'),
      silent: duration('100ms', '10m')
        .optional()
        .describe(
          'How long attempts to connect to the node may go unanswered. The default depends on the kind ' +
            'of service.',
        ),
      hung: duration('100ms', '2m')
        .optional()
        .describe(
          'How long the node may take to answer once the probe has connected. The default depends on ' +
            'the kind of service.',
        ),
    })
    .prefault({})
    .describe(
      'How long a node must keep failing before Understudy acts. Each time must be at least twice ' +
        '`probeEvery`. A process that is dead is acted on at once. Time during which no standby could ' +
        'take over does not count, because nodes that fail together often recover together.',
    ),
  waitBefore: z
    .strictObject({
      coldMove: duration('0s', '10m')
        .prefault('10s')
        .describe(
          'How long a service that runs on the active only must fail before it is moved, as long as its ' +
            'process lives.',
        ),
      stop: duration('0s', '10m')
        .prefault('10s')
        .describe('How long a node must fail before its instance is isolated or stopped.'),
    })
    .prefault({})
    .describe(
      'Longer waits before the steps that are costly. Each counts from the start of the failure, ' +
        'and `understudy failover` skips them.',
    ),
  timeouts: z
    .strictObject({
      promote: duration('1s', '1h')
        .optional()
        .describe(
          'How long a promotion may run. The default depends on the kind of service. Each time a start ' +
            'runs out of this or of `timeouts.start`, both are doubled for the next try, up to 16 times ' +
            'their value. They stay so until a start is quick enough again. A promotion that may be checking ' +
            "a volume's file system can be given up to 1,024 times the value, but no more than 12 hours.",
        ),
      demote: duration('1s', '1h')
        .optional()
        .describe('How long a demotion may run. The default depends on the kind of service.'),
      switchover: duration('1s', '6h')
        .optional()
        .describe(
          'How long a healthy active may take to step down in a switchover, which is then called off. ' +
            'The default is six times `timeouts.demote`.',
        ),
      // Limited so that even a command delivered at its deadline ends before its record as a late call expires.
      fence: duration('1s', '2m').prefault('30s').describe('How long `fencing.command` may run.'),
      rejoin: duration('1s', '12h')
        .optional()
        .describe('How long the `rejoin` command may run. The default depends on the kind of service.'),
      start: duration('1s', '1h')
        .prefault('1m')
        .describe('How long a service may take to pass its probes after it has been started or promoted.'),
      boot: duration('10s', '1h')
        .prefault('3m')
        .describe(
          'How long a stopped standby may take to boot, and to answer its probes and Systems Manager.',
        ),
      shutdown: duration('1s', '1h')
        .prefault('5m')
        .describe(
          'How long an instance that someone else is stopping may take to shut down, before Understudy ' +
            'forces it off.',
        ),
    })
    .prefault({})
    .describe('How long each step may take before it counts as failed.'),
  flapping: z
    .strictObject({
      after: z
        .int()
        .min(1)
        .max(100)
        .default(3)
        .describe('How many failovers within `flapping.within` count as flapping.'),
      within: duration('1s', '24h')
        .prefault('10m')
        .describe('The period over which failovers and restarts are counted.'),
    })
    .prefault({})
    .describe(
      'When a group keeps failing over, Understudy raises an alarm and waits longer before each ' +
        'further failover.',
    ),
  mode: z
    .enum(['automatic', 'manual', 'observe'])
    .default('automatic')
    .describe(
      'With `automatic`, Understudy fails over by itself. With `manual`, it watches and raises ' +
        'alarms, and moves the active only when you ask. With `observe`, it touches nothing, and ' +
        'records what it would have done.',
    ),
  rejoin: z
    .enum(['auto', 'always', 'manual'])
    .default('auto')
    .describe(
      'When a fenced node becomes a standby again. With `auto`, it does so by itself, unless that ' +
        'could overwrite data that only it has. With `always`, its `rejoin` command runs even then. ' +
        'With `manual`, it waits for `understudy rejoin`.',
    ),
  failback: z
    .strictObject({ after: duration('1s', '24h').describe('How long that node must have been ready.') })
    .optional()
    .describe(
      'Switches back to a node of higher priority once it is ready again. Without it, the active ' +
        'stays where it is.',
    ),
  restart: z
    .strictObject({
      first: z
        .boolean()
        .optional()
        .describe(
          'Restarts a dead service where it is, even when a standby is ready. By setting it, you vouch ' +
            'that the service keeps its data through a restart. A standby whose service runs and has ' +
            'caught up still takes over, unless a position shows that the node has kept its data. A restart ' +
            'that runs out of time is not repeated. The default is `true` for a service set or with ' +
            '`standby: stopped`, and otherwise `false`.',
        ),
      attempts: z
        .int()
        .min(0)
        .max(10)
        .default(3)
        .describe('How many restarts in place are allowed within `flapping.within`.'),
    })
    .prefault({})
    .describe('Whether a service that has died is restarted on the same node.'),
  local: z
    .strictObject({
      boot: command.optional().describe('The command that starts a node on the local cloud.'),
      port: port
        .optional()
        .describe(
          "The port to which the group's addresses lead on the local cloud. The default is the port of " +
            'the `health` probe.',
        ),
    })
    .optional()
    .describe('Settings for `understudy local`. They have no effect on AWS.'),
});
