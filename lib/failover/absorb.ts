/** Hands the result of each effect to the code that asked for it. */
import { absorbFenceCommand } from './fence/command.ts';
import { absorbDemotion } from './fence/demote.ts';
import { absorbDescription } from './fence/instance.ts';
import { absorbIsolation } from './fence/isolate.ts';
import { absorbStop, absorbStopping, absorbTermination } from './fence/stop.ts';
import { absorbRepointing } from './rejoin/copies.ts';
import {
  absorbReadBack,
  absorbRejoin,
  absorbRestore,
  absorbStart,
  absorbOwnersStart,
} from './rejoin/stages.ts';
import type { Effect, InstanceChange, Result, ResultOf } from './state/effects.ts';
import { absorbInstanceChange, absorbRoleChange } from './state/late-calls.ts';
import type { Draft } from './state/plan.ts';
import { absorbTakeoverStep } from './takeover/advance.ts';
import { absorbMove } from './takeover/resources.ts';
import { absorbUnseating } from './takeover/self-electing.ts';
import { absorbFollowers } from './upkeep/followers.ts';
import { absorbHook } from './upkeep/hooks.ts';
import { absorbNotice } from './upkeep/notices.ts';
import { absorbReplication } from './upkeep/replication.ts';
import { absorbInspection, absorbReply, absorbSilence } from './upkeep/replies.ts';
import { absorbRevival } from './upkeep/revive.ts';
import { absorbShutdown, absorbSleeper, absorbTrial, absorbWake } from './upkeep/sleep.ts';
import { absorbRehearsal, absorbVolumeChange, absorbVolumeLook } from './upkeep/volumes.ts';

/**
 * Writes what an effect found into the state. A result is a fact, so any watcher may record it, late or twice;
 * one about a fence or an epoch that has passed changes nothing.
 */
export function absorb(draft: Draft, result: Result): void {
  const { effect } = result;
  // The places of the resources are not stored, since each holder of the lock looks for itself.
  if (effect.kind === 'locate') return;
  if (effect.kind === 'move') return absorbMove(draft, { ...result, effect });
  if (effect.kind === 'follow') return absorbFollowers(draft, { ...result, effect });
  if (effect.kind === 'describe-volume') return absorbVolumeLook(draft, { ...result, effect });
  if (effect.kind === 'rehearse-volume') return absorbRehearsal(draft, { ...result, effect });
  if ('volumeId' in effect) return absorbVolumeChange(draft, { ...result, effect });
  if (result.reply) absorbReply(draft, 'on' in effect ? effect.on : effect, result.reply, result.startedAt);
  absorbRoleChange(draft, result);

  switch (effect.kind) {
    case 'inspect':
      absorbInspection(draft, { ...result, effect });
      return absorbTrial(draft, { ...result, effect });
    case 'wake':
      return absorbWake(draft, { ...result, effect });
    case 'shut-down':
      return absorbShutdown(draft, { ...result, effect });
    case 'describe-sleeper':
      return absorbSleeper(draft, { ...result, effect });
    case 'roll-call':
      return absorbSilence(draft, effect, result);
    case 'hook':
      return absorbHook(draft, { ...result, effect });
    case 'repoint':
      return absorbRepointing(draft, { ...result, effect });
    case 'replicate':
      return absorbReplication(draft, { ...result, effect });
    case 'revive':
    case 'restart-standby':
      return absorbRevival(draft, effect, result);
    case 'unseat':
      return absorbUnseating(draft, effect.seat, result);
    case 'interruption':
    case 'maintenance':
      return absorbNotice(draft, effect.kind, effect, result);
    case 'restart':
    case 'promote':
    case 'recheck':
      return absorbTakeoverStep(draft, { ...result, effect });
    case 'isolate':
    case 'stop':
    case 'start':
    case 'restore':
      return absorbChangeToInstance(draft, { ...result, effect });
    default:
      return absorbAboutFence(draft, { ...result, effect });
  }
}

/** Such a change counts even if the node has been given a new fence since, because it changed the same instance. */
function absorbChangeToInstance(draft: Draft, result: ResultOf<InstanceChange['kind']>): void {
  const fence = draft.breadcrumb.fences[result.effect.node];
  if (!absorbInstanceChange(draft, result) || !fence?.undo) return;
  switch (result.effect.kind) {
    case 'isolate':
      return absorbIsolation(draft, fence, fence.undo, result);
    case 'stop':
      return absorbStop(draft, fence, fence.undo, result);
    case 'start':
      return absorbStart(fence, result);
    case 'restore':
      return absorbRestore(fence, fence.undo, result);
  }
}

function absorbAboutFence(draft: Draft, result: Result<Extract<Effect, { fenceId: string }>>): void {
  const { effect, facts } = result;
  const fence = draft.breadcrumb.fences[effect.node];
  if (fence?.id !== effect.fenceId) return;
  if (facts?.state === 'terminated') return absorbTermination(draft, fence);
  switch (effect.kind) {
    case 'demote':
      return absorbDemotion(draft, fence, { ...result, effect });
    case 'fence-peer':
      return absorbFenceCommand(draft, fence, { ...result, effect });
    case 'rejoin':
      return absorbRejoin(draft, fence, result);
    case 'describe':
      return facts && absorbDescription(draft, fence, facts);
    case 'await-stop':
    case 'await-termination':
      return facts && absorbStopping(fence, facts);
    case 'await-start':
      return facts && absorbOwnersStart(fence, facts);
    case 'verify':
      return facts && absorbReadBack(draft, fence, facts);
  }
}
