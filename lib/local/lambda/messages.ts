/** What a function's process and the local cloud say to each other. */

export type ToRuntime =
  | { kind: 'invoke'; requestId: string; event: unknown; deadline: number }
  /** Without a port, the packet is dropped. */
  | { kind: 'route'; id: number; port?: number };

export type FromRuntime =
  { kind: 'outcome'; outcome: Outcome } | { kind: 'route'; id: number; host: string; port: number };

export type Outcome = { result: unknown } | { error: { errorType: string; errorMessage: string } };
