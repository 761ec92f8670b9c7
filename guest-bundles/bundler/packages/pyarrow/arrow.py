"""Arrow's C++, with its compute functions, Parquet and data sets, on one thread."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.edits.edit import before
from recipe.pins import Pin

from ... import time_zones
from ...parts import Library, Sources
from .. import compression
from . import damage, libraries

_SHA256 = "12afc2dc8137bdd4a68876cec939f664c9d55cfc7b75f55b45163ebb4e344d81"
VERSION = "25.0.0"
_MAJOR, _MINOR, _PATCH = VERSION.split(".")
_ARROW, _PARQUET = "cpp/src/arrow", "cpp/src/parquet"

_FEATURES = """
    COMPUTE CSV DATASET FILESYSTEM IPC JSON PARQUET USE_NATIVE_INT128
    WITH_BROTLI WITH_BZ2 WITH_LZ4 WITH_RE2 WITH_SNAPPY WITH_UTF8PROC WITH_ZLIB WITH_ZSTD
"""
_CONFIG = f"""#pragma once
#define ARROW_VERSION_MAJOR {_MAJOR}
#define ARROW_VERSION_MINOR {_MINOR}
#define ARROW_VERSION_PATCH {_PATCH}
#define ARROW_VERSION {int(_MAJOR) * 1_000_000 + int(_MINOR) * 1000 + int(_PATCH)}
#define ARROW_VERSION_STRING "{VERSION}"
#define ARROW_SO_VERSION "{_MAJOR}0{_MINOR}"
#define ARROW_FULL_SO_VERSION "{_MAJOR}0{_MINOR}.{_PATCH}.0"
#define ARROW_CXX_COMPILER_ID "Clang"
#define ARROW_CXX_COMPILER_VERSION __clang_version__
#define ARROW_BUILD_TYPE "RELEASE"
#define ARROW_PACKAGE_KIND ""
""" + "".join(f"#define ARROW_{feature}\n" for feature in _FEATURES.split())
_INTERNAL_CONFIG = """#define ARROW_CXX_COMPILER_FLAGS ""
#define ARROW_GIT_ID ""
#define ARROW_GIT_DESCRIPTION ""
"""
_PARQUET_VERSION = f"""#pragma once
#define PARQUET_VERSION_MAJOR {_MAJOR}
#define PARQUET_VERSION_MINOR {_MINOR}
#define PARQUET_VERSION_PATCH {_PATCH}
#define CREATED_BY_VERSION "parquet-cpp-arrow version {VERSION}"
"""
_COMMON_HEADERS = """
    algorithm array chrono functional iomanip map numeric sstream unordered_set variant
    arrow/array.h arrow/builder.h arrow/chunked_array.h arrow/compute/kernel.h arrow/datum.h
    arrow/record_batch.h arrow/table.h arrow/util/future.h
"""

_FOLDERS = """
    . acero array c compute compute/kernels compute/row csv dataset extension filesystem io ipc json
    tensor util vendored vendored/double-conversion vendored/musl vendored/uriparser
"""
_PARQUET_FILES = """
    *.cc arrow/*.cc geospatial/*.cc encryption/encryption.cc encryption/internal_file_*.cc
    encryption/encryption_internal_nossl.cc
"""
# Its tests and tools, other processors, and services on a network.
_LEFT_OUT = """
    *_test.cc test_*.cc *_test_*.cc *benchmark* *fuzz* file_to_stream.cc stream_to_file.cc *.inc.cc
    *avx* *bmi2* bpacking_simd_256.cc *_alt.cc *jemalloc* *mimalloc* tracing_internal.cc
    azurefs* gcsfs* s3* hdfs* file_orc.cc tpch_node.cc parquet/stream_*.cc
"""
# Most of it is templates, which are half again as large at -O2. These decode Parquet's pages.
_HOT = """
    parquet/decoder.cc parquet/column_reader.cc parquet/level_*on.cc util/bpacking_scalar.cc
    util/bitmap_ops.cc util/utf8.cc
"""

FLAGS = ("-w", "-DARROW_STATIC", "-DPARQUET_STATIC", "-DURI_STATIC_BUILD")
CXX_FLAGS = (*FLAGS, "-std=c++20", "-Os")

_CPU, _SYSTEM = f"{_ARROW}/util/cpu_info.cc", f"{_ARROW}/util/io_util.cc"
_EDITS = (
    # xsimd would only tell it that this is neither x86 nor Arm.
    Edit(_CPU, "#include <xsimd/xsimd.hpp>", ""),
    Edit(_CPU, "  const auto cpu = xsimd::cpu_features();", "#if 0"),
    Edit(_CPU, "    default: {\n    }\n  }\n", "#endif\n"),
    # Emscripten's arm_neon.h is for WebAssembly, and clang's own is not.
    Edit(f"{_ARROW}/vendored/xxhash/xxhash.h", "XXH_HAS_INCLUDE(<arm_neon.h>)", "0", 2),
    # Python's `errno` has the numbers of Linux, which also choose the exception's class.
    before(_SYSTEM, "namespace arrow::internal {\n", 'extern "C" int wardian_linux_errno(int);\n'),
    Edit(_SYSTEM, '"[errno " << errnum_', '"[errno " << wardian_linux_errno(errnum_)'),
    Edit(
        _SYSTEM,
        "checked_cast<const ErrnoDetail&>(*detail).errnum()",
        "wardian_linux_errno(checked_cast<const ErrnoDetail&>(*detail).errnum())",
    ),
    Edit(
        f"{_ARROW}/vendored/datetime/tz.cpp",
        'tz_dir_default = "/usr/share/zoneinfo"',
        f'tz_dir_default = "/usr/{time_zones.FOLDER}"',
    ),
    # The forks of a session would all draw the same numbers.
    Edit(f"{_ARROW}/compute/kernels/scalar_random.cc", "static random::pcg64_", "random::pcg64_"),
    # WASI's headers have neither, and the shim has `pipe`.
    Edit(
        f"{_ARROW}/util/io_util.h",
        "#  define ARROW_HAVE_SIGACTION 1",
        'extern "C" int pipe(int[2]);',
    ),
)


def _files(suffixes: str) -> tuple[str, ...]:
    folders = [f"{_ARROW}/{folder}" for folder in _FOLDERS.split()]
    return tuple(f"{folder}/*.{suffix}" for folder in folders for suffix in suffixes.split())


LIBRARY = Library(
    "arrow",
    Pin("upstream", "apache-arrow", VERSION, (_SHA256,)),
    licences=("LICENSE.txt", "NOTICE.txt"),
    includes=("cpp/src", "cpp/thirdparty/flatbuffers/include"),
    sources=(
        Sources(
            (
                *_files("cc cpp"),
                *(f"{_PARQUET}/{name}" for name in _PARQUET_FILES.split()),
                "cpp/src/generated/parquet_types.cpp",
            ),
            CXX_FLAGS,
            without=(*_LEFT_OUT.split(), *_HOT.split()),
        ),
        Sources(tuple(f"cpp/src/**/{name}" for name in _HOT.split()), (*CXX_FLAGS, "-O2")),
        Sources(_files("c"), FLAGS),
    ),
    edits=(*_EDITS, *damage.EDITS),
    written={
        f"{_ARROW}/util/config.h": _CONFIG,
        f"{_ARROW}/util/config_internal.h": _INTERNAL_CONFIG,
        f"{_PARQUET}/parquet_version.h": _PARQUET_VERSION,
        "common.h": "".join(f"#include <{name}>\n" for name in _COMMON_HEADERS.split()),
    },
    precompiled="common.h",
    needs=(
        compression.BROTLI,
        compression.BZIP2,
        compression.LZ4,
        compression.SNAPPY,
        compression.ZLIB,
        compression.ZSTD,
        libraries.RAPIDJSON,
        libraries.RE2,
        libraries.THRIFT,
        libraries.UTF8PROC,
    ),
)
