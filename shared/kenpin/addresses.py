"""Which network addresses a webhook may reach."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from kenpin.errors import KenpinError

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

_SETTING = "KENPIN_WEBHOOK_NETWORKS"
_NO_HOST = tuple(map(ip_network, ("0.0.0.0/8", "224.0.0.0/4", "255.255.255.255", "::", "ff00::/8")))
# Where clouds hand out credentials outside the link-local range: AWS, Google, Alibaba, Azure and Oracle.
_METADATA = frozenset(
    map(
        ip_address, ("fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "100.100.100.200", "168.63.129.16", "192.0.0.192")
    )
)
_IPV6_INTERNET = IPv6Network("2000::/3")
# These stand for the IPv4 address in their last 32 bits: mapped, translated, compatible, and NAT64.
_IPV4_IN_DISGUISE = tuple(map(IPv6Network, ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96")))
_LOCAL_NAT64 = IPv6Network("64:ff9b:1::/48")
_ISATAP_MARKS = (b"\x00\x00\x5e\xfe", b"\x02\x00\x5e\xfe")


def allowed_networks(setting: str) -> list[Network]:
    try:
        return [ip_network(entry, strict=False) for entry in setting.replace(",", " ").split()]
    except ValueError as error:
        raise KenpinError(f"{_SETTING} must list networks such as 10.0.0.0/8, between commas: {error}.") from error


def refusal(address: Address, allowed: Sequence[Network]) -> str | None:
    """Why nothing may be sent to this address, or None."""
    reached = _destinations(address)
    for each in reached:
        if each.is_link_local or each in _METADATA:
            return f"{each} is a link-local or cloud metadata address, which no setting allows."
        if any(each in network for network in _NO_HOST):
            return f"{each} is not the address of one host."
    for each in reached:
        is_public = each.is_global and (each.version == 4 or each in _IPV6_INTERNET)
        if not is_public and not any(each in network for network in allowed):
            return f"{each} is a private address. To allow it, start Kenpin with {_SETTING}={ip_network(each)}."
    return None


def _destinations(address: Address) -> list[Address]:
    """Every address at which a packet for this one may end up."""
    if isinstance(address, IPv4Address):
        return [address]
    address = IPv6Address(address.packed)  # without its zone
    tail = IPv4Address(address.packed[-4:])
    if int(address) > 1 and any(address in network for network in _IPV4_IN_DISGUISE):
        return [tail]
    has_tail = address in _LOCAL_NAT64 or address.packed[8:12] in _ISATAP_MARKS
    tunnelled = [address.sixtofour, *(address.teredo or ()), tail if has_tail else None]
    return [address, *(each for each in tunnelled if each is not None)]
