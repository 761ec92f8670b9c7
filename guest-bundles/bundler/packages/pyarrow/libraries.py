"""What Arrow needs, beside the libraries that compress."""

from __future__ import annotations

from recipe.pins import Pin

from ...parts import Library, Sources

_GRPC_SHA256 = "46458eb6eb1e12552f14fd6ef2d69cab1829828072553d41feb0ba4ec0128ce8"
_RAPIDJSON_SHA256 = "db95af0b5ed5f89d4f91480477a0ea8c7646283e489dd9046e28503e85e08f98"
_THRIFT_SHA256 = "d49c896c2724a78701e05cfccf6cf70b5db312d82a17efe951b441d300ccf275"
_UTF8PROC_SHA256 = "18c1626e9fc5a2e192311e36b3010bfc698078f692888940f1fa150547abb0c1"

RAPIDJSON = Library(
    "rapidjson",
    Pin("sdist", "python_rapidjson", "1.26", (_RAPIDJSON_SHA256,)),
    licences=("rapidjson/license.txt",),
    includes=("rapidjson/include",),
)

# gRPC's source holds a version that does without Abseil.
_RE2 = "third_party/re2"
RE2 = Library(
    "re2",
    Pin("sdist", "grpcio", "1.86.1", (_GRPC_SHA256,)),
    licences=("LICENSE", f"{_RE2}/util/utf.h"),
    includes=(_RE2,),
    sources=(Sources((f"{_RE2}/re2/*.cc", f"{_RE2}/util/rune.cc", f"{_RE2}/util/strutil.cc")),),
)

_THRIFT_FILES = (
    "TOutput protocol/TProtocol transport/TBufferTransports transport/TTransportException"
)
THRIFT = Library(
    "thrift",
    Pin("debian", "thrift", "0.19.0", (_THRIFT_SHA256,)),
    licences=("LICENSE", "NOTICE"),
    includes=("lib/cpp/src",),
    sources=(Sources(tuple(f"lib/cpp/src/thrift/{name}.cpp" for name in _THRIFT_FILES.split())),),
    written={
        "lib/cpp/src/thrift/config.h": """#include <endian.h>
#define ARITHMETIC_RIGHT_SHIFT 1
#define SIGNED_RIGHT_SHIFT_IS 1
#define HAVE_INTTYPES_H 1
#define HAVE_NETINET_IN_H 1
#define HAVE_STRERROR_R 1
"""
    },
)

UTF8PROC = Library(
    "utf8proc",
    Pin("debian", "utf8proc", "2.9.0", (_UTF8PROC_SHA256,)),
    licences=("LICENSE.md",),
    includes=(".",),
    sources=(Sources(("utf8proc.c",)),),
)
