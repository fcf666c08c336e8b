"""Addresses are tested by how they are parsed. Nothing here connects."""

import os
import subprocess
import sys
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from passwords import PLACES, passwords, shows_part_of

from groupact.runtime import GroupactError
from groupact.runtime.base.address import fill_address, parse_address, safe_name
from groupact.runtime.base.telemetry import SWITCHES


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("RTSP://admin:s3@cret@cam/live", "rtsp://cam/live"),
        ("rtsp://cam/user=admin&password=A@secret&channel=1", "rtsp://cam/***?channel=1"),
        ("rtsp://cam:554/user=a_password=x_channel=2_stream=0.sdp", "rtsp://cam:554/***?channel=2&stream=0"),
        ("rtsp://a:b@cam/cam/realmonitor?channel=3&subtype=0", "rtsp://cam/cam/realmonitor?channel=3&subtype=0"),
        ("rtsp://a:pw@[fe80::1]:8554/h264Preview_01_main", "rtsp://[fe80::1]:8554/h264Preview_01_main"),
        ("rtsps://nvr:7441/aB3dE5gH7jK9mN1p?enableSrtp", "rtsps://nvr:7441/***"),
        ("rtmp://host/live/abcd-efgh", "rtmp://host/live/***"),
        ("http://cam/v?user=a&pwd=s3cret", "http://cam/v"),
        ("http://nvr/api/stream.mp4?src=north-gate", "http://nvr/api/stream.mp4?src=north-gate"),
        ("https://host/@club/final.mp4?X-Amz-Signature=f00", "https://host/***"),
        ("https://host/clips/final_2.mp4?X-Amz-Signature=f00", "https://host/clips/final_2.mp4"),
        ("https://nvr/gate/index.m3u8?token=s3cret", "https://nvr/gate/index.m3u8"),
        ("udp://@239.0.0.1:1234", "udp://239.0.0.1:1234"),
        ("rtsp:/admin:s3cret@cam", "rtsp:/cam"),
        ("admin:s3cret@broker", "broker"),
        ("clips/a@b.mp4", "clips/a@b.mp4"),
        ("clips/10:30.mp4", "clips/10:30.mp4"),
    ],
)  # fmt: skip
def test_a_name_keeps_the_host_and_the_channel(address, name):
    assert safe_name(address) == name


@pytest.mark.parametrize("password", ["pa#ss", "12#34", "pa/ss", "pa?ss", "P@ss#1", "a b%", "#"])
def test_a_raw_password_is_encoded(password):
    url = urlsplit(parse_address(f"rtsp://admin:{password}@cam:554/live").url)
    assert (url.hostname, url.port, url.path) == ("cam", 554, "/live")
    assert (url.username, unquote(url.password)) == ("admin", password)


@pytest.mark.parametrize("login", ["admin:12/34", "admin:p@ss/word", "admin:8?x", "do/main:pw"])
def test_an_address_with_two_possible_hosts_is_refused(login):
    with pytest.raises(GroupactError, match=r"^rtsp://\*\*\*: the host .* is not clear"):
        parse_address(f"rtsp://{login}@cam/live")


@given(st.sampled_from(PLACES), passwords())
def test_no_password_shows_in_a_name_or_moves_the_host(place, password):
    text = place.format(host="cam:81", password=password)
    assert not shows_part_of(password, safe_name(text), safe_name(text.replace("://", ":/")))
    with suppress(GroupactError):
        url = urlsplit(parse_address(text).url)
        assert (url.hostname, url.port) == ("cam", 81)


@given(st.text(st.characters(codec="utf-8"), min_size=1))
def test_a_secret_that_is_filled_in_may_hold_any_character(secret):
    address = parse_address(fill_address("rtsp://viewer:${KEY}@cam/live", {"KEY": secret}))
    assert (address.host, address.password) == ("cam", secret)


@pytest.mark.parametrize("package", ["runtime", "train", "export", "calibration", "api"])
def test_telemetry_is_off_once_groupact_is_imported(package):
    bare = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    script = f"import os, groupact.{package}; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, "-c", script], env=bare).strip() == b"1"
