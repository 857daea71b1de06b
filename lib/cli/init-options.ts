export interface InitOptions {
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
