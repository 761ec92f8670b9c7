"""Types of the module in `native/extension.c`."""

def attach(hooks: object, open_figures: object, last_shown: object, generator: object, /) -> None:
    """Each call then gives `generator` new entropy first, and tells `hooks` of figures last."""

def aes_encrypt(key: bytes, chain: bytes | None, data: bytes, /) -> bytes: ...
def aes_decrypt(key: bytes, chain: bytes | None, data: bytes, /) -> bytes: ...
