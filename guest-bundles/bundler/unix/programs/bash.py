"""GNU bash, with what a session keeps of it. `unix/bash/` has our part."""

from __future__ import annotations

from pathlib import Path

from recipe.edits.edit import Edit, after, before

from ...parts import Sources
from ..compiler import OURS
from ..parts import Project, debian
from ..resumable import Forks
from . import gawk

_ADDITIONS = OURS / "bash"
_KEYWORDS = "#include <stdbool.h>\n#define _GL_ATTRIBUTE_PURE\n#define _GL_INLINE inline\n"
_KEEP = "  { void keep_shell (); keep_shell (); }\n"
_EXECUTING = "execute_command_internal execute_coproc execute_null_command execute_simple_command"


def _write_config(tree: Path) -> None:
    present = ("ISBLANK", "ISWCTYPE", "LANGINFO_CODESET", "WCTYPE_H", "ALLOCA_H")
    lines = [f"#define HAVE_{name} 1" for name in present]
    (tree / "support/config.h").write_text("\n".join(["#define _GNU_SOURCE 1", *lines, _KEYWORDS]))


# glibc's, which gawk carries. musl's has no back-references, and takes `\d` for a digit.
REGEX = Project(
    gawk.PROJECT.pin,
    licences=(),
    sources=(Sources(("support/regex.c", "support/malloc/dynarray_*.c"), ("-Isupport",)),),
    headers=("support/regex.h",),
    generate=_write_config,
)

PROJECT = Project(
    debian(
        "bash",
        "5.2.37",
        "370704c9c859f4060b7df19055e43bb9b5fa09d887699cf6ba87885c5485d36a",
    ),
    programs={"bash": "bash sh"},
    configure=("--without-bash-malloc", "--disable-net-redirections", "LIBS=-lgawk"),
    libraries=(REGEX,),
    # Its build would measure a pipe of the machine that it runs on. The other is for its termcap.
    flags=("-DHEREDOC_PIPESIZE=65536", "-DNEED_EXTERN_PC"),
    make=(("bash",),),
    edits=(
        Forks("jobs.c", "make_child"),
        Forks("execute_cmd.c", f"{_EXECUTING} execute_disk_command", through="make_child"),
        Forks("subst.c", "process_substitute command_substitute", through="make_child"),
        before("shell.c", "static int\nrun_one_command (", (_ADDITIONS / "sandbox.c").read_text()),
        after("shell.c", "  uwp_init ();\n", "  { void enter_sandbox (); enter_sandbox (); }\n"),
        after("shell.c", "exit status of the last command to our parent. */\n", _KEEP),
        before("execute_cmd.c", "  execve (command, args, env);", _KEEP),
        Edit(
            "execute_cmd.c",
            'internal_error (_("%s: command not found"), pathname);',
            "{ void explain_missing (); explain_missing (pathname); }",
        ),
        # A script without `#!` would start `main` again, which a child does not have.
        Edit(
            "execute_cmd.c",
            "sh_longjmp (subshell_top_level, 1);",
            'execve ("/usr/bin/bash", args, env);\n  exit (EX_NOEXEC);',
        ),
        after("lib/termcap/tparam.c", "#include <config.h>\n", "#include <unistd.h>\n"),
        # These functions have many signatures.
        before(
            "unwind_prot.c", "/* Structure describing a saved variable", "#include <wardian.h>\n"
        ),
        Edit(
            "unwind_prot.c",
            "(*function)(arg1, arg2);",
            "call_loosely (function, (long) arg1, (long) arg2, 0);",
        ),
        Edit(
            "unwind_prot.c",
            "(*(elt->head.cleanup)) (elt->arg.v);",
            "call_loosely (elt->head.cleanup, (long) elt->arg.v, 0, 0);",
        ),
    ),
)
