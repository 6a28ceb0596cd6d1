"""The guard is a pure function: nothing here opens a socket."""

from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kenpin.addresses import allowed_networks, refusal
from kenpin.errors import KenpinError

EVERYTHING = "0.0.0.0/0, ::/0"


def judged(address, setting=""):
    return refusal(ip_address(address), allowed_networks(setting))


def disguises(address):
    high, low = divmod(int(ip_address(address)), 0x10000)
    tails = ("::ffff:", "::ffff:0:", "64:ff9b::", "64:ff9b:1::", "2600:1:2:3:0:5efe:")
    teredo = f"2001:0:808:808::{high ^ 0xFFFF:x}:{low ^ 0xFFFF:x}"
    return [*(f"{prefix}{address}" for prefix in tails), f"2002:{high:x}:{low:x}::1", teredo]


def test_public_addresses_need_no_setting():
    assert [judged(each) for each in ("93.184.216.34", "2600:1:2:3::1", "64:ff9b::93.184.216.34")] == [None] * 3


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "10.1.2.3", "172.16.0.9", "192.168.1.5", "100.64.0.1", "::1", "fd12::1", "fec0::1", "::10.0.0.1"],
)
def test_a_private_address_is_refused_with_the_setting_that_allows_it(address):
    _, _, cure = judged(address).partition("KENPIN_WEBHOOK_NETWORKS=")
    assert judged(address, cure.removesuffix(".")) is None


def test_allowing_one_network_allows_no_other():
    assert judged("10.1.2.3", "10.1.0.0/16, 192.168.0.7") is None
    assert judged("::ffff:10.1.2.3", "10.1.0.0/16") is None
    assert judged("10.2.2.3", "10.1.0.0/16, 192.168.0.7")
    assert judged("::ffff:10.2.2.3", "::/0")


def test_link_local_and_meaningless_addresses_are_refused_whatever_is_allowed():
    never = ["169.254.7.7", "::169.254.7.7", *disguises("169.254.7.7"), "fe80::1", "fe80::1%eth0", "fd00:ec2::254"]
    for address in [*never, "0.0.0.0", "::", "224.0.0.1", "ff02::1", "255.255.255.255"]:
        assert "KENPIN" not in judged(address, EVERYTHING), address


@given(st.one_of(*(st.ip_addresses(network=each) for each in ("10.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16"))))
def test_no_ipv6_form_hides_a_refused_ipv4_address(address):
    assert all(judged(form, "::/0") for form in disguises(str(address)))


def test_a_mistyped_setting_is_named():
    with pytest.raises(KenpinError, match=r"KENPIN_WEBHOOK_NETWORKS.*intranet"):
        allowed_networks("10.0.0.0/8,intranet")
