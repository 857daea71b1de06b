import { ConfigError } from '../../../config/problems.ts';

export interface Source {
  file: string;
  line?: number;
}

export function problemAt({ file, line }: Source, message: string, key?: string): ConfigError {
  return new ConfigError(file, [{ line, key, message }]);
}
