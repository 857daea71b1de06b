import { hashOf } from '../base/digest.ts';
import { NAME_PATTERN } from '../base/fields.ts';
import { SECOND } from '../base/time.ts';
import { FOLLOW_MS, type FollowerParameter, type FollowersSpec } from '../guard/followers.ts';
import type { Hooks } from '../guard/hooks.ts';
import {
  ABSENT,
  GUARD_ACTIONS,
  GUARD_ALLOWANCE_SECONDS,
  type GuardParameter,
  SEAT_PATTERN,
} from '../guard/protocol.ts';
import { mountsScript, type ServiceScripts } from '../guard/service-scripts.ts';
import { programsOf, quote, source } from '../guard/shell.ts';
import { isCold } from '../health/settings.ts';
import { movingInterfaces } from '../kinds/resources/index.ts';
import { withInterfaces } from '../kinds/resources/network-interface/scripts.ts';
import { IS_NO_VOLUME, withVolumes } from '../kinds/resources/volume/scripts.ts';
import { scriptsFor } from '../kinds/services/scripts.ts';
import { checkInstaller } from './checks.ts';
import { fenceScript } from './fence-command.ts';
import type { GroupSpec } from './group.ts';

/** Systems Manager's limit is 64 KiB. The rest is left for the way CloudFormation lays the JSON out. */
const MAX_DOCUMENT_BYTES = 62_000;

export interface CommandDocument<Parameter extends string = GuardParameter> {
  schemaVersion: '2.2';
  description: string;
  parameters: Record<Parameter, { type: 'String'; allowedPattern: string; default?: string }>;
  mainSteps: [
    { action: 'aws:runShellScript'; name: string; inputs: { timeoutSeconds: string; runCommand: string[] } },
  ];
}

export interface MeasuredDocument<Content = object> {
  content: Content;
  hash: string;
  bytes: number;
}

const GUARD_FILES = ['guard/scripts/addresses.sh', 'guard/scripts/inspect.sh', 'guard/scripts/guard.sh'];

const NUMBER = '^(0|[1-9][0-9]{0,15})$';

/**
 * No pattern admits a quote, so a value cannot leave the quotes that the script puts around it. The names cannot
 * change: during a deploy one release's watchers use another's document, and SSM refuses unknown names.
 */
const PARAMETERS: CommandDocument['parameters'] = {
  group: parameter(NAME_PATTERN.source),
  node: parameter(NAME_PATTERN.source),
  action: parameter(`^(${GUARD_ACTIONS.join('|')})$`),
  epoch: parameter(NUMBER),
  deadline: parameter(NUMBER),
  timeout: parameter('^[1-9][0-9]{0,4}$'),
  boot: parameter('^[A-Za-z0-9-]{1,64}$'),
  activeIp: parameter(`^(${ABSENT}|[0-9A-Fa-f.:]{2,45})$`),
  seat: parameter(SEAT_PATTERN.source),
  victim: parameter(
    `^(${ABSENT}|[A-Za-z0-9][A-Za-z0-9_-]{0,31},[0-9A-Fa-f.:]{2,45},i-[0-9a-f]{8,17},[A-Za-z0-9_-]{1,64})$`,
  ),
  members: parameter('^[A-Za-z0-9][A-Za-z0-9_,-]{0,299}$'),
  // The agent silently turns a value under 5 or over 172800 into an hour.
  executionTimeout: parameter('^([5-9]|[1-9][0-9]{1,4})$'),
};

/** Only where Understudy manages replication. Not every command has them, so they have defaults. */
const REPLICATION_PARAMETERS = {
  peers: { ...parameter('^[A-Za-z0-9_.,:-]{1,500}$'), default: ABSENT },
  order: { ...parameter('^[A-Za-z0-9_,-]{1,99}$'), default: ABSENT },
  position: { ...parameter('^[0-9]{1,40}$'), default: '0' },
};

/** Only where an interface follows the active. */
const INTERFACE_PARAMETERS = {
  interfaces: { ...parameter('^[0-9a-f.,:-]*$'), default: '' },
};

/** Checking a file and laying it out both need each document, and making them is the largest part of either. */
const guards = new WeakMap<GroupSpec, MeasuredDocument<CommandDocument>>();

/** The content of a group's Command document. Whoever may send it can run these commands and no others. */
export function guardDocument(spec: GroupSpec): CommandDocument {
  return measuredGuard(spec).content;
}

/** Throws a RangeError if the document is too long. */
export function measuredGuard(spec: GroupSpec): MeasuredDocument<CommandDocument> {
  const guard = guards.get(spec) ?? measured(guardOf(spec));
  guards.set(spec, guard);
  const excess = guard.bytes - MAX_DOCUMENT_BYTES;
  if (excess > 0) {
    throw new RangeError(
      `the service's commands are ${excess} bytes too long for a Systems Manager document; ` +
        'move the longest into a script on the nodes',
    );
  }
  return guard;
}

export function measured<Content>(content: Content): MeasuredDocument<Content> {
  const text = JSON.stringify(content);
  return { content, hash: hashOf(text, 16), bytes: Buffer.byteLength(text) };
}

function guardOf(spec: GroupSpec): CommandDocument {
  const hasInterfaces = movingInterfaces(spec.addresses).length > 0;
  const scripts = hasInterfaces ? withInterfaces(scriptsOf(spec)) : scriptsOf(spec);
  const runCommand = [
    '#!/bin/sh',
    ...settings(spec, scripts),
    ...checkInstaller(spec, scripts),
    ...replication(scripts),
    ...(spec.traits.startsAs === 'standby' ? [] : [source('guard/scripts/rejoin.sh')]),
    ...(hasInterfaces ? ["export UNDERSTUDY_INTERFACES='{{ interfaces }}'"] : []),
    ...GUARD_FILES.map(source),
  ];
  return {
    schemaVersion: '2.2',
    description: "Runs a group's commands for Understudy.",
    parameters: {
      ...PARAMETERS,
      ...(scripts.replicate !== undefined && REPLICATION_PARAMETERS),
      ...(hasInterfaces && INTERFACE_PARAMETERS),
    },
    mainSteps: [
      {
        action: 'aws:runShellScript',
        name: 'guard',
        inputs: { timeoutSeconds: '{{ executionTimeout }}', runCommand },
      },
    ],
  };
}

/** The document of a group's followers. It can set one name in their hosts files, and run one command. */
export function followerDocument({
  hostname,
  command = '',
}: FollowersSpec): CommandDocument<FollowerParameter> {
  const seconds = FOLLOW_MS / SECOND;
  const runCommand = [
    '#!/bin/sh',
    "group='{{ group }}' node='{{ node }}' epoch='{{ epoch }}' deadline='{{ deadline }}' active_ip='{{ activeIp }}'",
    `action=follow timeout=${seconds} meant_boot='' seat='' victim='' members=${ABSENT} library='' scoped=yes`,
    `hostname=${quote(hostname)} on_follow=${quote(command)}`,
    source('guard/scripts/follow.sh'),
    source('guard/scripts/guard.sh'),
  ];
  const timeoutSeconds = String(2 * seconds + GUARD_ALLOWANCE_SECONDS);
  return {
    schemaVersion: '2.2',
    description:
      'Tells a worker which node of an Understudy group is active, refusing late and repeated commands.',
    parameters: {
      group: PARAMETERS.group,
      node: parameter(NAME_PATTERN.source),
      epoch: PARAMETERS.epoch,
      deadline: PARAMETERS.deadline,
      activeIp: parameter('^[0-9A-Fa-f.:]{2,45}$'),
    },
    mainSteps: [{ action: 'aws:runShellScript', name: 'follow', inputs: { timeoutSeconds, runCommand } }],
  };
}

function parameter(allowedPattern: string) {
  return { type: 'String', allowedPattern } as const;
}

export function scriptsOf({ service, hooks, nodes, traits, volumes }: GroupSpec): ServiceScripts {
  if (service) return withVolumes(scriptsFor(service, { nodes: Object.keys(nodes), traits }), volumes);
  return hooks ? hookScripts(hooks) : {};
}

/** A hook that is left out still takes its turn, so that it outranks a late one of the other kind. */
function hookScripts({ gained, lost }: Hooks): ServiceScripts {
  // The guard keeps the outcome of each try, and a hook may fail for months.
  const promote = `rm -f "\${_notes%/*}"/promote.*.outcome; unset UNDERSTUDY_MEMBERS\n${gained ?? ''}`;
  return { promote, demote: lost ?? 'true', programs: programsOf([gained, lost]) };
}

/** The variables that guard.sh expects. */
function settings(spec: GroupSpec, scripts: ServiceScripts): string[] {
  const baked = {
    cold: isCold(spec) ? 'yes' : 'no',
    leased: spec.fencing.methods.includes('lease') ? 'yes' : 'no',
    on_promote: scripts.promote,
    on_demote: scripts.demote,
    on_kill: scripts.kill,
    on_fence_peer: fenceScript(spec, scripts.fenceNames),
    on_rejoin: scripts.rejoin,
    on_restart: scripts.restart,
    on_repoint: scripts.follow,
    on_revive: scripts.revive,
    on_unseat: scripts.unseat,
    is_running: scripts.running,
    on_check: `${spec.service ? mountsScript(isCold(spec), spec.volumes.length > 0 ? IS_NO_VOLUME : undefined) : ''}\n${scripts.check ?? ''}`,
    programs: [...(scripts.programs ?? []), ...programsOf([spec.fencing.command])].join(' '),
    library: `${source('guard/scripts/helpers.sh')}\n${scripts.library ?? ''}`,
    scoped: scripts.startsDaemons === false && spec.fencing.command === undefined ? 'no' : 'yes',
  };
  return [
    "group='{{ group }}' node='{{ node }}' action='{{ action }}' epoch='{{ epoch }}' seat='{{ seat }}'",
    "deadline='{{ deadline }}' timeout='{{ timeout }}' meant_boot='{{ boot }}' active_ip='{{ activeIp }}'",
    "victim='{{ victim }}' members='{{ members }}'",
    ...Object.entries(baked).map(([variable, text]) => `${variable}=${quote(text ?? '')}`),
  ];
}

function replication({ replicate }: ServiceScripts): string[] {
  if (replicate === undefined) return [];
  return [
    `export UNDERSTUDY_PEERS='{{ peers }}' UNDERSTUDY_POSITION='{{ position }}'; order='{{ order }}' on_replicate=${quote(replicate)}`,
    source('guard/scripts/replicate.sh'),
  ];
}
