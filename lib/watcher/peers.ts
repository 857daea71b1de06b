import { isReport } from '../health/report.ts';
import type { Liveness, Roster } from '../store/roster.ts';
import type { Reports } from '../store/session.ts';
import type { Driver } from './driver.ts';

/** Wakes only the groups about which another watcher has something new to say. */
export class Peers {
  private readonly heard = new Map<string, { liveness: Liveness; reports: Reports }>();

  follow(roster: Roster<Reports>, self: string, drivers: ReadonlyMap<string, Driver>): void {
    for (const [peer, { liveness, stored }] of roster.sessions) {
      if (peer === self) continue;
      const reports = stored.value.payload;
      const before = this.heard.get(peer);
      this.heard.set(peer, { liveness, reports });
      if (liveness !== before?.liveness) for (const driver of drivers.values()) driver.wake();
      if (liveness !== 'live' || reports === before?.reports) continue;

      for (const name of Object.keys({ ...before?.reports, ...reports })) {
        const driver = drivers.get(name);
        const [report, earlier] = [reports[name], before?.reports[name]].map((said) =>
          isReport(said) ? said : undefined,
        );
        // A report from another round shows that the state has changed, and arrives sooner than the hint.
        if (report && report.tag !== earlier?.tag && report.tag !== driver?.monitor.tag) driver?.refresh();
        else if (JSON.stringify(report) !== JSON.stringify(earlier)) driver?.wake();
      }
    }
  }
}
