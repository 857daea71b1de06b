"""Where moto differs from AWS in a way that Understudy would notice. Importing this changes moto."""

from copy import copy
from functools import wraps
from threading import Lock
from uuid import NAMESPACE_URL, uuid5

from moto.dynamodb.models.table import Table
from moto.ec2.models.elastic_ip_addresses import ElasticAddressBackend
from moto.ec2.models.elastic_network_interfaces import NetworkInterface, NetworkInterfaceBackend
from moto.ec2.models.route_tables import RouteBackend
from moto.ec2.models.security_groups import SecurityGroupRule
from moto.ec2.responses.instances import InstanceResponse
from moto.route53 import models as route53


def bridge(owner, name):
    """Puts a function in the place of one of moto's, which it is given as its first argument."""
    original = getattr(owner, name)
    return lambda new: setattr(owner, name, wraps(original)(lambda *args, **named: new(original, *args, **named)))


# Gap: moto's threads share its data without a lock, so two conditional writes of one item could both pass.
def one_at_a_time(application):
    lock = Lock()

    def serve(environ, start_response):
        with lock:
            return application(environ, start_response)

    return serve


# Gap: DescribeTable gives no TableId.
@bridge(Table, "describe")
def table_id(original, table, base_key="TableDescription"):
    description = original(table, base_key)
    description[base_key]["TableId"] = str(uuid5(NAMESPACE_URL, f"{table.name} {table.created_at}"))
    return description


# Gap: an Elastic IP that was associated with an interface is described without that interface's instance.
@bridge(ElasticAddressBackend, "associate_address")
def instance_of_address(original, *args, **named):
    address = original(*args, **named)
    address.instance = address.eni.instance
    return address


# Gap: a route to an interface is described without that interface's instance.
def instance_of_route(original, *args, **named):
    route = original(*args, **named)
    if route.interface:
        route.instance = route.interface.instance
    return route


bridge(RouteBackend, "create_route")(instance_of_route)
bridge(RouteBackend, "replace_route")(instance_of_route)


# Gap: the filter addresses.private-ip-address matches an interface's primary address only.
@bridge(NetworkInterface, "get_filter_value")
def secondary_addresses(original, interface, name, *args):
    if name == "addresses.private-ip-address":
        return [address["PrivateIpAddress"] for address in interface.private_ip_addresses]
    return original(interface, name, *args)


# Gap: a primary interface that is given other security groups also keeps those that its instance was launched with.
@bridge(NetworkInterfaceBackend, "modify_network_interface_attribute")
def replace_groups(original, backend, eni_id, group_ids, *args):
    original(backend, eni_id, group_ids, *args)
    interface = backend.get_network_interface(eni_id)
    if group_ids and interface.instance and interface.device_index == 0:
        interface.instance.security_groups = [backend.get_security_group_from_id(one) for one in group_ids]


# Gap: a rule that names a group is revoked only if its description is given too. EC2 does not ask for that.
@bridge(SecurityGroupRule, "__eq__")
def ignore_descriptions(original, *rules):
    rules = [copy(rule) for rule in rules]
    for rule in rules:
        rule.source_group = {key: value for key, value in rule.source_group.items() if key != "Description"}
    return original(*rules)


# Gap: StopInstances answers "stopping" even for an instance that was stopped before.
@bridge(InstanceResponse, "stop_instances")
def already_stopped(original, response):
    answer = original(response)
    for change in answer.result["StoppingInstances"]:
        if change["PreviousState"].name == "stopped":
            change["CurrentState"] = change["PreviousState"]
    return answer


# Gap: a hosted zone's id begins with any character, and Route 53's begin with Z.
@bridge(route53, "create_route53_zone_id")
def zone_id(original, *args, **named):
    return "Z" + original(*args, **named)[1:21]


# Gap: a change is checked against every record that the zone ever had, so a name cannot return to an earlier value.
@bridge(route53.Route53Backend, "change_resource_record_sets")
def forget_deleted_records(original, backend, zone, changes):
    original(backend, zone, changes)
    journal = backend.get_hosted_zone(zone).rr_changes
    deleted = [change["ResourceRecordSet"] for change in journal if change["Action"] == "DELETE"]
    journal[:] = [change for change in journal if change["ResourceRecordSet"] not in deleted]
