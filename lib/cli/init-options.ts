export interface InitOptions {
  fromHadoop?: string;
  host?: string[];
  define?: string[];
  group?: string;
  port?: string;
  healthPath?: string;
  rolePath?: string;
  readyPath?: string;
  systemd?: string[];
  promote?: string;
  demote?: string;
  addressOnly?: boolean;
  elasticIp?: string;
}
