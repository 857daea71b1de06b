export type Environment = Record<string, string | undefined>;

export function setting(env: Environment, name: string): string {
  const value = env[name];
  if (!value) throw new Error(`The environment variable ${name} is not set`);
  return value;
}
