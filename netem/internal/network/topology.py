"""Builds one switch and its hosts with Mininet, for Tandem's lab.

It runs inside the switch's network namespace, and talks to the lab in lines of
JSON on descriptors 3 and 4, which leaves the terminal free for the prompt.
Addresses, shaping, further switches and the hosts' processes
are the lab's job.
"""

import json
import os
from typing import Any

import mininet.net
import mininet.node
from mininet.cli import CLI
from mininet.link import Link
from mininet.log import setLogLevel
from mininet.nodelib import LinuxBridge


def adapt_containernet(plan: dict[str, Any]) -> None:
    """Makes Containernet's containers the lab's own.

    Containernet has no option for any of this. Its names would clash between
    labs, its label does not say whose a container is, and Docker's systemd
    driver refuses its parent cgroup.
    """
    node: Any = mininet.node
    node.Docker.dnameprefix = property(
        lambda _: plan["prefix"], lambda _, ignored: None
    )
    client = node.docker.APIClient
    create = client.create_container

    def create_container(self: Any, **options: Any) -> Any:
        options["host_config"].pop("CgroupParent", None)
        return create(self, **(options | {"labels": plan["labels"]}))

    client.create_container = create_container


def add_host(net: Any, host: dict[str, str], plan: dict[str, Any]) -> Any:
    if not hasattr(net, "addDocker"):
        return net.addHost(host["name"], ip=host["address"])
    return net.addDocker(
        host["name"],
        ip=host["address"],
        dimage=plan["image"],
        network_mode="none",
        volumes=[f"{plan['program']}:{plan['programInImage']}:ro"],
    )


def build(net: Any, plan: dict[str, Any]) -> None:
    switch = net.addSwitch(plan["bridge"])
    for host in plan["hosts"]:
        net.addLink(
            add_host(net, host, plan),
            switch,
            intfName1=plan["interface"],
            intfName2=host["port"],
        )
    net.start()


def main() -> None:
    orders, answers = os.fdopen(3), os.fdopen(4, "w", buffering=1)
    for pipe in orders, answers:
        os.set_inheritable(pipe.fileno(), False)
    plan = json.loads(orders.readline())
    setLogLevel("output")
    # Mininet would otherwise raise the whole machine's limits, for good.
    mininet.net.Mininet.inited = True
    LinuxBridge.isSetup = True
    kind = getattr(mininet.net, "Containernet", mininet.net.Mininet)
    if kind is not mininet.net.Mininet:
        adapt_containernet(plan)
    net = kind(switch=LinuxBridge, link=Link, controller=None)
    try:
        build(net, plan)
        hosts = [
            {"process": host.pid, "container": getattr(host, "did", "")}
            for host in net.hosts
        ]
        print(json.dumps(hosts), file=answers)
        if greeting := orders.readline():
            for host in net.hosts:
                host.cmd(json.loads(greeting))
            CLI(net)
    finally:
        # The kernel removes links and the bridge along with their namespaces.
        for node in net.hosts + net.switches:
            node.terminate()


if __name__ == "__main__":
    main()
