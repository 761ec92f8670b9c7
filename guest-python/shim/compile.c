/* Compiles a script with its final expression apart, straight from the parser's own tree. */
#include "shim.h"

#include <pycore_ast.h>
#include <pycore_compile.h>
#include <pycore_parser.h>
#include <pycore_pyarena.h>
#include <pycore_pythonrun.h>

static PyObject *compile_tree(mod_ty tree, PyObject *filename, PyCompilerFlags *flags,
                              PyArena *arena) {
    return tree ? (PyObject *)_PyAST_Compile(tree, filename, flags, -1, arena) : NULL;
}

static PyObject *compile_parts(mod_ty tree, PyObject *filename, PyCompilerFlags *flags,
                               PyArena *arena) {
    if (tree->kind == Expression_kind) {
        return Py_BuildValue("ON", Py_None, compile_tree(tree, filename, flags, arena));
    }
    asdl_stmt_seq *body = tree->v.Module.body;
    Py_ssize_t count = asdl_seq_LEN(body);
    stmt_ty last = count ? asdl_seq_GET(body, count - 1) : NULL;
    expr_ty final = last && last->kind == Expr_kind ? last->v.Expr.value : NULL;
    if (final) body->size = --count;

    PyObject *statements = count ? compile_tree(tree, filename, flags, arena) : Py_None;
    if (!statements) return NULL;
    PyObject *expression =
        final ? compile_tree(_PyAST_Expression(final, arena), filename, flags, arena) : Py_None;
    if (count && final && expression && share_constants(statements, expression) < 0) {
        Py_CLEAR(expression);
    }
    PyObject *parts = expression ? PyTuple_Pack(2, statements, expression) : NULL;
    Py_DECREF(statements);
    Py_XDECREF(expression);
    return parts;
}

/* The parser may warn of an escape or of `1if`, and a second parse would warn again. */
static bool may_warn(const char *at) {
    return *at == '\\' || (Py_ISDIGIT(*at) && Py_ISALPHA(at[at[1] == '.' ? 2 : 1]));
}

/* One line with no statement's punctuation in it. A wrong guess costs only time. */
static bool looks_like_formula(const char *text) {
    for (const char *at = text; *at; at++) {
        if (at[1] == '=' && strchr("=!<>", *at)) at++;
        else if (*at == '=' || *at == ';' || *at == '\n' || may_warn(at)) return false;
    }
    return true;
}

/* A formula parses sooner by the grammar of expressions, which tries no kind of statement first. */
static mod_ty parse(const char *text, PyObject *filename, PyCompilerFlags *flags, PyArena *arena) {
    if (looks_like_formula(text)) {
        mod_ty tree = _PyParser_ASTFromString(text, filename, Py_eval_input, flags, arena);
        if (tree) return tree;
        PyErr_Clear();
    }
    return _PyParser_ASTFromString(text, filename, Py_file_input, flags, arena);
}

PyObject *compile_script(PyObject *source, PyObject *filename) {
    PyCompilerFlags flags = _PyCompilerFlags_INIT;
    flags.cf_flags = PyCF_ALLOW_TOP_LEVEL_AWAIT;
    PyObject *copy;
    /* As for compile(): bytes may have a BOM or a coding line, and text ignores the latter. */
    const char *text = _Py_SourceAsString(source, "run", "string or bytes", &flags, &copy);
    PyArena *arena = text ? _PyArena_New() : NULL;
    if (!arena) return NULL;
    mod_ty tree = parse(text, filename, &flags, arena);
    PyObject *parts = tree ? compile_parts(tree, filename, &flags, arena) : NULL;
    _PyArena_Free(arena);
    Py_XDECREF(copy);
    return parts;
}
