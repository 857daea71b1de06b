export { Address, type AddressOptions, type DnsAddressOptions, type RouteAddressOptions } from './address.ts';
export { FailoverController, type FailoverControllerProps } from './controller.ts';
export { FailoverGroup } from './group.ts';
export * from './group-props.ts';
export { GroupCondition } from './metrics.ts';
export { AwsService } from './network.ts';
export { type HttpProbeOptions, type HttpsProbeOptions, type PostgresProbeOptions, Probe } from './probe.ts';
export { RawFailoverGroup, type RawFailoverGroupProps } from './raw-group.ts';
export { Service, type ServiceCommands } from './service.ts';
