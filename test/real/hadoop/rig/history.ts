import { addressOf, type Place, Site } from './site.ts';

/** In each place, the port is HTTP. */
export interface HeadNodePlaces {
  timelineServer: Place;
  jobHistory: Place;
}

/** A Timeline Server and a JobHistory server for each head node, with one history directory between them. */
export async function historyRig(directory: string, headNodes: HeadNodePlaces[]) {
  const site = await Site.create(directory, 'hadoop');
  return {
    bin: site.bin,
    probePaths: { timelineServer: '/ws/v1/timeline', jobHistory: '/ws/v1/history/info' },
    headNodes: headNodes.map(({ timelineServer, jobHistory }, index) => ({
      timelineServer: site.daemon(`timeline${index + 1}`, timelineServer, timelineFiles(timelineServer), [
        'yarn',
        'timelineserver',
      ]),
      jobHistory: site.daemon(`history${index + 1}`, jobHistory, historyFiles(site, jobHistory), [
        'mapred',
        'historyserver',
      ]),
    })),
  };
}

function timelineFiles(place: Place) {
  return {
    'yarn-site.xml': {
      'yarn.timeline-service.enabled': true,
      'yarn.timeline-service.webapp.address': addressOf(place),
      'yarn.timeline-service.address': addressOf(place, 1),
      // The default store needs a native library that is not built for every processor.
      'yarn.timeline-service.store-class': 'org.apache.hadoop.yarn.server.timeline.MemoryTimelineStore',
    },
  };
}

function historyFiles(site: Site, place: Place) {
  return {
    'mapred-site.xml': {
      'mapreduce.jobhistory.webapp.address': addressOf(place),
      'mapreduce.jobhistory.address': addressOf(place, 1),
      'mapreduce.jobhistory.admin.address': addressOf(place, 2),
      'mapreduce.jobhistory.done-dir': `file://${site.path('jobs', 'done')}`,
      'mapreduce.jobhistory.intermediate-done-dir': `file://${site.path('jobs', 'intermediate')}`,
    },
  };
}
