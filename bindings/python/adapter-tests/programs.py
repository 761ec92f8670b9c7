"""What the scripted models write."""

DRAW = """
import struct, zlib
def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
head = chunk(b"IHDR", struct.pack(">IIBBBBB", 3, 2, 8, 0, 0, 0, 0))
pixels = chunk(b"IDAT", zlib.compress(bytes(8)))
_ = open("figure.png", "wb").write(b"\\x89PNG\\r\\n\\x1a\\n" + head + pixels + chunk(b"IEND", b""))
"""
PNG_IN_BASE64 = "iVBORw0KGgo"
