"""Adds PBKDF2 (RFC 8018) and scrypt (RFC 7914), which CPython takes from OpenSSL."""

from collections.abc import Buffer
from typing import Any

from _wardian_native import scrypt_mix

# OpenSSL's.
_USUAL_MAXMEM = 32 << 20


def adapt(hashlib: Any) -> None:
    def pbkdf2_hmac(
        hash_name: str, password: Buffer, salt: Buffer, iterations: int, dklen: int | None = None
    ) -> bytes:
        """Derives a key from a password, with HMAC as the pseudorandom function."""
        inner, outer = hashlib.new(hash_name), hashlib.new(hash_name)
        key, salt = bytes(memoryview(password)), bytes(memoryview(salt))
        length = outer.digest_size if dklen is None else dklen
        if iterations < 1:
            raise ValueError("iteration value must be greater than 0.")
        if length < 1:
            raise ValueError("key length must be greater than 0.")
        if len(key) > inner.block_size:
            key = hashlib.new(hash_name, key).digest()
        key = key.ljust(inner.block_size, b"\0")
        inner.update(bytes(byte ^ 0x36 for byte in key))
        outer.update(bytes(byte ^ 0x5C for byte in key))

        derived, to_number = b"", int.from_bytes
        for block in range(1, -(-length // outer.digest_size) + 1):
            link, mixed = salt + block.to_bytes(4), 0
            for _ in range(iterations):
                first, second = inner.copy(), outer.copy()
                first.update(link)
                second.update(first.digest())
                link = second.digest()
                mixed ^= to_number(link)
            derived += mixed.to_bytes(outer.digest_size)
        return derived[:length]

    def scrypt(
        password: Buffer, *, salt: Buffer, n: int, r: int, p: int, maxmem: int = 0, dklen: int = 64
    ) -> bytes:
        """Derives a key from a password, at a cost in memory."""
        size = 128 * r
        if n < 2 or n & (n - 1):
            raise ValueError("n must be a power of 2.")
        if not 0 <= maxmem < 1 << 31:
            raise ValueError("maxmem must be positive and smaller than 2147483647")
        if not 0 < dklen < 1 << 31:
            raise ValueError("dklen must be greater than 0 and smaller than 2147483647")
        if r < 1 or p < 1 or n.bit_length() > 16 * r:
            raise ValueError("Invalid parameter combination for n, r, p, maxmem.")
        if size * (n + 2 + p) > (maxmem or _USUAL_MAXMEM):
            raise ValueError("memory limit exceeded")
        blocks = pbkdf2_hmac("sha256", password, salt, 1, size * p)
        mixed = [scrypt_mix(blocks[at : at + size], n) for at in range(0, size * p, size)]
        return pbkdf2_hmac("sha256", password, b"".join(mixed), 1, dklen)

    hashlib.pbkdf2_hmac, hashlib.scrypt = pbkdf2_hmac, scrypt
    hashlib.__all__ += ("pbkdf2_hmac",)
