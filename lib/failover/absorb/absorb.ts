import type { EffectOf, Result } from '../../core/effects.ts';
import { enterStep } from '../../core/state.ts';
import { noteVerdict } from '../../core/transitions.ts';
import { noteCheckup, noteLookout, noteReply, noteRevival, noteSilence } from './checkups.ts';
import {
  noteDemotion,
  noteEc2Call,
  noteFacts,
  noteFenceCommand,
  noteRejoin,
  noteRepointing,
  noteUnseating,
} from './fences.ts';
import { noteRound } from './followers.ts';
import { type Ledger, record } from './ledger.ts';

/**
 * Writes what an effect found into the state. A result is a fact, so any watcher may record it, late or twice;
 * one about a fence or an epoch that has passed changes nothing.
 */
export function absorb(ledger: Ledger, result: Result): void {
  const { effect } = result;
  if (effect.kind === 'locate' || effect.kind === 'move') return;
  if (effect.kind === 'follow') {
    const news = noteRound(ledger.state, { ...result, effect }, ledger.now);
    if (news !== undefined) record(ledger, 'notice', effect.node, news);
    return;
  }
  if (result.reply) noteReply(ledger, 'on' in effect ? effect.on : effect, result.reply, result.startedAt);
  noteVerdict(ledger.state.breadcrumb, result, ledger.now);

  const fence = ledger.state.breadcrumb.fences[effect.node];
  switch (effect.kind) {
    case 'checkup':
      return noteCheckup(ledger, { ...result, effect });
    case 'roll-call':
      return noteSilence(ledger, effect, result);
    case 'repoint':
      return noteRepointing(ledger, { ...result, effect });
    case 'revive':
    case 'restart-standby':
      return noteRevival(ledger, effect, result);
    case 'unseat':
      return noteUnseating(ledger, effect.seat, result);
    case 'interruption':
    case 'maintenance':
      return noteLookout(ledger, effect.kind, effect, result);
    case 'restart':
    case 'promote':
    case 'recheck':
      return noteTakeoverStep(ledger, { ...result, effect });
    case 'isolate':
    case 'stop':
    case 'start':
    case 'restore':
      if (fence?.calls[effect.callId] !== undefined) noteEc2Call(ledger, fence, { ...result, effect });
      return;
    default:
      if (fence?.id !== effect.fenceId) return;
      if (effect.kind === 'demote') noteDemotion(ledger, fence, { ...result, effect });
      else if (effect.kind === 'fence-peer') noteFenceCommand(ledger, fence, { ...result, effect });
      else if (effect.kind === 'rejoin') noteRejoin(ledger, fence, { ...result, effect });
      else if (result.facts) noteFacts(ledger, fence, effect, result.facts);
  }
}

function noteTakeoverStep(ledger: Ledger, result: Result<EffectOf<'restart' | 'promote' | 'recheck'>>): void {
  const { breadcrumb } = ledger.state;
  const { takeover } = breadcrumb;
  const { effect, reply, problem } = result;
  if (!takeover || breadcrumb.epoch !== effect.epoch) return;

  const isCurrentStep = takeover.step === (effect.kind === 'promote' ? 'promoting' : 'restarting');
  const isRefused = reply?.outcome === 'rebooted' || reply?.outcome === 'stale';
  if (effect.kind === 'recheck') {
    if (!problem) delete takeover.recheck;
    else if (problem.kind === 'failed') takeover.failed = `${effect.node} did not catch up`;
  } else if (isRefused && (isCurrentStep || takeover.needsReply)) {
    // The guard will refuse this epoch for good.
    breadcrumb.epoch += 1;
  } else if (!isCurrentStep) {
    return;
  } else if (problem?.kind === 'failed') {
    takeover.failed = `The ${effect.kind} command on ${effect.node} failed (${problem.message})`;
  } else if (!problem && effect.kind === 'restart') {
    takeover.restartedAt ??= ledger.now;
  } else if (!problem) {
    delete breadcrumb.promotable?.[effect.node];
    enterStep(takeover, 'verifying', ledger.now);
  }
}
