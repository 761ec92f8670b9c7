"""What `ssl` needs to be imported and configured. Many libraries do that and never connect."""

import os
from typing import Any, NoReturn, Self

from _wardian.absent import NO_NETWORK, refusing

OPENSSL_VERSION = "none: the sandbox has no TLS"
OPENSSL_VERSION_NUMBER = 0
OPENSSL_VERSION_INFO = _OPENSSL_API_VERSION = (0, 0, 0, 0, 0)
_DEFAULT_CIPHERS = ""
HAS_SNI = HAS_ECDH = HAS_NPN = HAS_ALPN = HAS_PSK = HAS_TLS_UNIQUE = False
HAS_SSLv2 = HAS_SSLv3 = HAS_TLSv1 = HAS_TLSv1_1 = HAS_TLSv1_2 = HAS_TLSv1_3 = False

CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = range(3)
PROTOCOL_TLS, PROTOCOL_TLSv1, PROTOCOL_TLSv1_1, PROTOCOL_TLSv1_2 = range(2, 6)
PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER = 16, 17
PROTO_MINIMUM_SUPPORTED, PROTO_MAXIMUM_SUPPORTED = -2, -1
PROTO_SSLv3, PROTO_TLSv1, PROTO_TLSv1_1, PROTO_TLSv1_2, PROTO_TLSv1_3 = range(0x300, 0x305)
VERIFY_DEFAULT, VERIFY_CRL_CHECK_LEAF, VERIFY_CRL_CHECK_CHAIN = 0, 0x4, 0xC
VERIFY_X509_STRICT, VERIFY_ALLOW_PROXY_CERTS = 0x20, 0x40
VERIFY_X509_TRUSTED_FIRST, VERIFY_X509_PARTIAL_CHAIN = 0x8000, 0x80000
OP_ALL, OP_NO_SSLv2, OP_SINGLE_DH_USE, OP_SINGLE_ECDH_USE = 0x80000050, 0, 0, 0
OP_LEGACY_SERVER_CONNECT, OP_IGNORE_UNEXPECTED_EOF, OP_NO_TICKET = 0x4, 0x80, 0x4000
OP_NO_COMPRESSION, OP_ENABLE_MIDDLEBOX_COMPAT = 0x20000, 0x100000
OP_CIPHER_SERVER_PREFERENCE, OP_NO_SSLv3, OP_NO_TLSv1 = 0x400000, 1 << 25, 1 << 26
OP_NO_TLSv1_2, OP_NO_TLSv1_1, OP_NO_TLSv1_3, OP_NO_RENEGOTIATION = (1 << n for n in range(27, 31))
SSL_ERROR_SSL, SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE, SSL_ERROR_WANT_X509_LOOKUP = range(1, 5)
SSL_ERROR_SYSCALL, SSL_ERROR_ZERO_RETURN, SSL_ERROR_WANT_CONNECT, SSL_ERROR_EOF = range(5, 9)
SSL_ERROR_INVALID_ERROR_CODE = 10

_PURPOSES = [
    (129, "serverAuth", "TLS Web Server Authentication", "1.3.6.1.5.5.7.3.1"),
    (130, "clientAuth", "TLS Web Client Authentication", "1.3.6.1.5.5.7.3.2"),
]


class SSLError(OSError):
    __module__ = "ssl"

    def __str__(self) -> str:
        return self.strerror or str(self.args)


def _error(name: str, *more_bases: type) -> type:
    return type(name, (SSLError, *more_bases), {"__module__": "ssl"})


SSLCertVerificationError = _error("SSLCertVerificationError", ValueError)
SSLEOFError, SSLSyscallError = _error("SSLEOFError"), _error("SSLSyscallError")
SSLWantReadError, SSLWantWriteError = _error("SSLWantReadError"), _error("SSLWantWriteError")
SSLZeroReturnError = _error("SSLZeroReturnError")


class _SSLContext:
    """It keeps its settings. Whatever would read a certificate, or use one, raises."""

    __slots__ = (
        "_msg_callback",
        "check_hostname",
        "maximum_version",
        "minimum_version",
        "options",
        "post_handshake_auth",
        "protocol",
        "verify_flags",
        "verify_mode",
    )
    check_hostname: bool
    verify_mode: int

    def __new__(cls, protocol: int, /) -> Self:
        context, is_client = super().__new__(cls), protocol == PROTOCOL_TLS_CLIENT
        settings = {
            "_msg_callback": None,
            "check_hostname": is_client,
            "maximum_version": PROTO_MAXIMUM_SUPPORTED,
            "minimum_version": PROTO_TLSv1_2,
            "options": OP_ALL | OP_NO_SSLv3 | OP_NO_COMPRESSION | OP_CIPHER_SERVER_PREFERENCE,
            "post_handshake_auth": False,
            "protocol": protocol,
            "verify_flags": VERIFY_X509_TRUSTED_FIRST,
            "verify_mode": CERT_REQUIRED if is_client else CERT_NONE,
        }
        # Past the subclass's properties, which read these.
        for name, value in settings.items():
            getattr(_SSLContext, name).__set__(context, value)
        return context

    def __setattr__(self, name: str, value: object) -> None:
        is_unverified = self.verify_mode == CERT_NONE
        if name == "check_hostname" and value and is_unverified:
            super().__setattr__("verify_mode", CERT_REQUIRED)
        elif name == "verify_mode" and value == CERT_NONE and self.check_hostname:
            raise ValueError("Cannot set verify_mode to CERT_NONE when check_hostname is enabled.")
        super().__setattr__(name, value)

    def set_default_verify_paths(self) -> None:
        """The system has no certificates."""

    def _set_alpn_protocols(self, protocols: bytes, /) -> None:
        """They would be offered in a handshake."""

    set_ciphers = get_ciphers = load_cert_chain = load_verify_locations = refusing(NO_NETWORK)
    cert_store_stats = get_ca_certs = load_dh_params = set_ecdh_curve = refusing(NO_NETWORK)
    _wrap_socket = _wrap_bio = refusing(NO_NETWORK)


class MemoryBIO:
    __init__ = refusing(NO_NETWORK)


class SSLSession:
    __init__ = refusing(NO_NETWORK)


def txt2obj(txt: str, name: bool = False) -> tuple[Any, ...]:
    return next((one for one in _PURPOSES if txt in one[1 if name else 3 :]), None) or _unknown(txt)


def nid2obj(nid: int, /) -> tuple[Any, ...]:
    return next((one for one in _PURPOSES if one[0] == nid), None) or _unknown(nid)


def _unknown(name: object) -> NoReturn:
    raise ValueError(f"unknown object {name!r}")


def get_default_verify_paths() -> tuple[str, ...]:
    return "SSL_CERT_FILE", "/usr/lib/ssl/cert.pem", "SSL_CERT_DIR", "/usr/lib/ssl/certs"


def RAND_status() -> bool:
    return True


def RAND_add(string: bytes | str, entropy: float, /) -> None:
    """The host's source needs no more."""


RAND_bytes = os.urandom
