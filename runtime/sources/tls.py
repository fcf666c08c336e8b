"""Whom an encrypted address may lead to. FFmpeg's own default depends on its version, and the
one in PyAV's wheels looks for the authorities where Debian and Ubuntu have none.
"""

import os
import socket
import ssl

from ..base.address import Address

VERIFY_VARIABLE = "GROUPACT_TLS_VERIFY"
PORTS = {"https": 443, "rtmps": 443, "rtsps": 322}
HANDSHAKE_SECONDS = 3.0
REMEDY = (
    "Name its authority's PEM file in SSL_CERT_FILE, "
    f"or set {VERIFY_VARIABLE}=0 on a network that you trust."
)


def tls_options() -> dict[str, str]:
    """For any address, as a plain one may redirect to an encrypted one."""
    if _is_switched_off():
        return {"tls_verify": "0"}
    authorities = ssl.get_default_verify_paths().cafile
    return {"tls_verify": "1"} | ({"ca_file": authorities} if authorities else {})


def tls_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    if _is_switched_off():
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def certificate_fault(address: Address) -> str:
    """Empty if there is none. FFmpeg calls every one an input/output error."""
    if address.scheme not in PORTS or _is_switched_off():
        return ""
    place = address.host, address.port or PORTS[address.scheme]
    try:
        with socket.create_connection(place, HANDSHAKE_SECONDS) as plain:
            tls_context().wrap_socket(plain, server_hostname=address.host).close()
    except ssl.SSLCertVerificationError as error:
        return f"its certificate is not trusted: {error.verify_message.rstrip('.')}"
    except (OSError, ValueError):
        pass
    return ""


def _is_switched_off() -> bool:
    return os.environ.get(VERIFY_VARIABLE) == "0"
