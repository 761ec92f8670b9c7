"""The readers of PDF. `_wardian_data.ciphers` has what they use of packages that need OpenSSL."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.pins import Pin

from ..parts import Package

_PDFMINER_SHA256 = "366585ba97e80dffa8f00cebe303d2f381884d8637af4ce422f1df3ef38111a9"
_PYPDF_SHA256 = "50c057d2928b337757944aff50d9da4f72666381f9f94f3684f490f1380bd3f7"

_PROVIDER = "pypdf/_crypt_providers/_pycryptodome.py"
PYPDF = Package(
    Pin("pypi", "pypdf", "7.4.2", (_PYPDF_SHA256,)),
    edits=(
        Edit(_PROVIDER, "from Crypto import __version__", '__version__ = "0"'),
        Edit(
            _PROVIDER,
            "from Crypto.Cipher import AES, ARC4",
            "from ._fallback import CryptRC4 as _RC4",
        ),
        Edit(_PROVIDER, "ARC4.ARC4Cipher(", "_RC4(", 4),
        Edit(
            _PROVIDER, "from Crypto.Util.Padding import", "from _wardian_data.ciphers import AES,"
        ),
    ),
)

_DOCUMENT = "pdfminer/pdfdocument.py"
PDFMINER = Package(
    Pin("pypi", "pdfminer_six", "20260107", (_PDFMINER_SHA256,)),
    edits=(
        Edit(_DOCUMENT, "from cryptography.hazmat.backends import default_backend\n", ""),
        Edit(
            _DOCUMENT,
            "from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes",
            "from _wardian_data.ciphers import AES",
        ),
        Edit(_DOCUMENT, "Cipher(", "AES.new(", 5),
        Edit(_DOCUMENT, "algorithms.AES(", "(", 5),
        Edit(_DOCUMENT, "modes.CBC(", "AES.MODE_CBC, (", 5),
        Edit(_DOCUMENT, "backend=default_backend(),", "", 4),
        Edit(_DOCUMENT, "cipher.decryptor().update(", "cipher.decrypt_whole_blocks(", 4),
        Edit(_DOCUMENT, "encryptor = cipher.encryptor()", "pass"),
        Edit(_DOCUMENT, "encryptor.update(data) + encryptor.finalize()", "cipher.encrypt(data)"),
    ),
    left_out=("pdfminer_six-*.data",),
)
