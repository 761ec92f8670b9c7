"""What pypdf and pdfminer need of PyCryptodome, under its names. `native/aes.c` does the work."""

from typing import Self

from _wardian_data_native import aes_decrypt, aes_encrypt

_BLOCK = 16


class AES:
    """Each call starts the chain anew."""

    MODE_ECB, MODE_CBC = 1, 2

    def __init__(self, key: bytes, iv: bytes | None) -> None:
        self._key, self._iv = key, iv

    @classmethod
    def new(cls, key: bytes, mode: int, iv: bytes = b"") -> Self:
        return cls(bytes(key), bytes(iv) if mode == cls.MODE_CBC else None)

    def encrypt(self, data: bytes) -> bytes:
        return aes_encrypt(self._key, self._iv, bytes(data))

    def decrypt(self, data: bytes) -> bytes:
        return aes_decrypt(self._key, self._iv, bytes(data))

    def decrypt_whole_blocks(self, data: bytes) -> bytes:
        return self.decrypt(data[: len(data) - len(data) % _BLOCK])


def pad(data: bytes, block: int) -> bytes:
    count = block - len(data) % block
    return data + bytes([count]) * count


def unpad(data: bytes, block: int) -> bytes:
    count = data[-1] if data else 0
    if not 0 < count <= block or not data.endswith(bytes([count]) * count):
        raise ValueError("the padding is wrong")
    return data[:-count]
