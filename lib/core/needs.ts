/** What an operator can be asked to do. Scripts go by these codes, and people by the reason beside them. */
export type NeedCode =
  | 'name-active'
  | 'check-probes'
  | 'confirm-fenced'
  | 'fence'
  | 'rejoin'
  | 'accept-loss'
  | 'repair-agent'
  | 'repair-demote'
  | 'repair-follow'
  | 'repair-rejoin'
  | 'start-instance'
  | 'replace-instance'
  | 'restore-node'
  | 'leave-quarantine'
  | 'free-address'
  | 'check-address'
  | 'resume';

export interface Need {
  code: NeedCode;
  node?: string;
}
