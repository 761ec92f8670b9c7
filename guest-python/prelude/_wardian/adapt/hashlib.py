"""Adds PBKDF2 (RFC 8018), which CPython takes from OpenSSL."""

from collections.abc import Buffer
from typing import Any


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

    hashlib.pbkdf2_hmac = pbkdf2_hmac
    hashlib.__all__ += ("pbkdf2_hmac",)
