/** What the notes of PostgreSQL's inspection mean. The words are here since a Systems Manager document has no room for them. */

type Advice = [weight: 'unfit' | 'blocker' | 'warning', fact: string, remedy: string];

export const POSTGRES_NOTES: Record<string, (subject: string) => Advice> = {
  'pg-socket': () => [
    'unfit',
    'the account that owns the data cannot log in to the database postgres through its socket',
    'Put the line `local all postgres peer` first in pg_hba.conf, and reload PostgreSQL.',
  ],
  'pg-version': () => ['unfit', 'PostgreSQL is older than version 13', 'Upgrade it.'],
  'pg-target': () => [
    'unfit',
    'PostgreSQL has a recovery target, and would drop what comes after that',
    'Remove the recovery_target settings, and restart it.',
  ],
  'pg-failover-slots': () => [
    'unfit',
    "failover slots are in use, which need the standbys' own slots that Understudy replaces",
    'Turn sync_replication_slots and synchronized_standby_slots off.',
  ],
  'pg-signal': () => [
    'blocker',
    'standby.signal is gone, so a start would bring PostgreSQL up as a primary',
    'Make an empty file of that name in the data directory.',
  ],
  'pg-unit': (unit) => [
    'blocker',
    `${unit} may bring PostgreSQL up as a primary, whichever node is active`,
    'Remove the command that does so from the unit.',
  ],
  'pg-login': (peer) => [
    'blocker',
    `PostgreSQL cannot log in to ${peer} for replication`,
    `Put the line \`*:*:*:USER:PASSWORD\` in the server account's ~/.pgpass with mode 0600, and allow this node's replication in pg_hba.conf on ${peer}.`,
  ],
  'pg-rewind-login': (peer) => [
    'warning',
    `the replication login cannot open the database postgres on ${peer}, so this node would be copied afresh rather than rewound`,
    `Allow that in pg_hba.conf on ${peer}, and in the server account's ~/.pgpass here.`,
  ],
  'pg-hints': () => [
    'warning',
    'pg_rewind cannot work, so a former primary would be copied afresh',
    'Set `wal_log_hints = on` and `full_page_writes = on`, and restart PostgreSQL.',
  ],
  'pg-standby': () => [
    'blocker',
    'PostgreSQL cannot both be a standby and have one',
    'Set `hot_standby = on` and `max_wal_senders = 10`, and restart it.',
  ],
  'pg-listen': () => [
    'blocker',
    'PostgreSQL does not listen on the network',
    "Set `listen_addresses = '*'`, and restart it.",
  ],
  'pg-fsync': () => ['warning', 'fsync is off, so a crash may damage the data', 'Set `fsync = on`.'],
  'pg-delay': () => [
    'warning',
    'the replay is delayed, so a promotion there would be slow',
    'Give the node priority 0.',
  ],
  'pg-slots': () => [
    'warning',
    'a replication slot that nobody uses is keeping WAL without limit',
    'Drop it, or set `max_slot_wal_keep_size`.',
  ],
  'pg-commits': () => [
    'warning',
    'some role or database has turned synchronous_commit off, so a failover may lose its commits',
    'See `\\drds` in psql, and reset that setting.',
  ],
  'pg-unlogged': () => [
    'warning',
    'there are unlogged tables, which every move and every restart empties',
    'Make those logged whose rows matter.',
  ],
};
