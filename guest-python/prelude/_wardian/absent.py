"""What the sandbox lacks, in words that a model can act on."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn, TypeGuard

NO_NETWORK = (
    "the sandbox has no network and no sockets; "
    "use the inputs, files and functions that you were given"
)
NO_PROGRAMS = (
    "the sandbox has no shell, and no program but python3; do the work in Python, "
    "or run [sys.executable, ...] with subprocess"
)
NO_SUCH_PROGRAM = "the sandbox has the programs in /usr/bin, and none can be installed"
NO_INSTALLING = "nothing can be installed here; use the modules that python3 has already"
NO_SHARED_MEMORY = (
    "processes cannot share memory here; use multiprocessing's Value, Array or Queue, or a file"
)
_NO_SCREEN = "the sandbox has no screen or terminal; print text or write a file"

_WHY_MISSING = dict.fromkeys(("tkinter", "turtle", "curses", "termios", "readline"), _NO_SCREEN)
_WHY_MISSING["kaleido"] = "it needs a browser; use fig.show() or fig.write_html, or matplotlib"
_WHY_MISSING["odf"] = "odf has no wheel, so it cannot be added; ask for the file in another format"

# The guests have these, which `wardian policy add` can also add to any other.
_PURE = """
    bs4 dateutil html5lib jinja2 joblib mpmath networkx openpyxl plotly pypdf pytz sympy tabulate
    threadpoolctl tqdm xlrd xlsxwriter yaml
"""
_IN_POLICIES = {
    "science": "scipy sklearn statsmodels joblib threadpoolctl patsy formulaic",
    "analysis": f"""{_PURE}
        PIL contourpy docx kiwisolver lxml matplotlib mpl_toolkits numpy pandas pdfminer pdfplumber
        pptx pyarrow pylab regex reportlab seaborn
    """,
}
_ADD_IT = "add it to python.packages in the policy, with `wardian policy add`"
# These have native code or need a package that has, so that `wardian policy add` refuses them.
_NATIVE = """
    Bio Crypto Cryptodome OpenSSL PyQt5 PyQt6 PySide6 astropy bcrypt bottleneck cairo cairosvg
    camelot cartopy catboost cffi cryptography cv2 cvxpy datasets duckdb faiss fastapi fastparquet
    fiona fitz gensim geopandas gmpy2 grpc h5py igraph jax keras librosa lightgbm netCDF4
    numba numexpr ocrmypdf onnx onnxruntime opencv orjson ortools paramiko pdf2image pikepdf polars
    prophet psutil psycopg2 pycurl pydantic pygame pymupdf pypdfium2 pyproj pyreadstat
    python_calamine rapidfuzz rasterio rdkit rlPyCairo sentence_transformers sentencepiece shap
    shapely skimage soundfile spacy tables tensorflow tiktoken tokenizers torch torchvision
    transformers ujson umap weasyprint wordcloud xgboost zmq zstandard
"""
# Packages say that they lack one of these, in an error that has no cause.
_NAMED_IN_ERRORS = "kaleido", "scipy", "shapely", "sklearn", "sqlalchemy", "statsmodels"

# The guest's own and the approved packages, by name and version.
packages: list[str] = []


def explain_missing_module(name: str) -> str:
    top = name.partition(".")[0]
    if top in _WHY_MISSING:
        return _WHY_MISSING[top]
    if top in sys.stdlib_module_names:
        return "it needs parts of an operating system that the sandbox does not have"
    if top in sys.modules:
        return f"this build of {top} lacks it"
    here = f"the sandbox has the standard library and {', '.join(packages) or 'no other packages'}"
    for policy, modules in _IN_POLICIES.items():
        if top in modules.split():
            ask = f"ask the operator for the policy `{policy}`, which has it"
            or_else = f", or to {_ADD_IT}" if top in _PURE.split() else ""
            return f"{here}. Use what is here, or {ask}{or_else}"
    if top in _NATIVE.split():
        return f"{here}. Use what is here: {top} needs native code, which only a Linux VM can run"
    return (
        f"{here}. Code cannot install anything, so use what is here. If a package and all that it "
        f"needs have pure wheels, the operator can {_ADD_IT}"
    )


def missing(name: str, purpose: str = "") -> ImportError:
    """For a package that reports a missing one in its own words."""
    start = f"{purpose} No module named {name!r}".lstrip()
    return ImportError(f"{start}: {explain_missing_module(name)}", name=name)


def add_hint(error: BaseException) -> None:
    """Changes the message of an error that is about a missing package."""
    if _is_missing_package(error):
        error.msg = f"{error.msg}: {explain_missing_module(error.name or '')}"
        return
    text = error.args[0] if len(error.args) == 1 else None
    if type(text) is not str or "No module named " in text or "\nBut " in text:
        return
    if not (hint := _comes_from_a_package(error) and _hint_for_rewording(error, text)):
        return
    error.args = (f"{text.rstrip()}\nBut {hint}",)
    if isinstance(error, ImportError):
        error.msg = error.args[0]


def _hint_for_rewording(error: BaseException, text: str) -> str | None:
    """Packages catch the error of an import, and raise one that often advises pip."""
    advises_pip = "pip install " in text
    cause = error.__cause__ or error.__context__
    if _is_missing_package(cause):
        name = cause.name or ""
        if advises_pip or cause is error.__cause__ or name.lower() in text.lower():
            return explain_missing_module(name)
    if advises_pip or type(error) is ImportError:
        for name in _NAMED_IN_ERRORS:
            if name in text.lower() and name not in sys.modules:
                return explain_missing_module(name)
    return NO_INSTALLING if advises_pip else None


def _comes_from_a_package(error: BaseException) -> bool:
    step = error.__traceback__
    while step and step.tb_next:
        step = step.tb_next
    return step is not None and step.tb_frame.f_code.co_filename.startswith(("/usr/", "/opt/"))


def _is_missing_package(error: object) -> TypeGuard[ModuleNotFoundError]:
    """A missing part of a package that is here is only a mistake in its name."""
    if type(error) is not ModuleNotFoundError or not error.name:
        return False
    return error.name.partition(".")[0] not in sys.modules


def refusing(why: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        import errno

        raise OSError(errno.ENOTSUP, why)

    return refuse


def explain_attributes(module: Any, reasons: dict[str, str]) -> None:
    """Leaves the attributes missing, since libraries choose their way by `hasattr`."""

    def __getattr__(name: str) -> NoReturn:
        reason = f": {reasons[name]}" if name in reasons else ""
        message = f"module {module.__name__!r} has no attribute {name!r}{reason}"
        raise AttributeError(message, name=None if reason else name, obj=module)

    module.__getattr__ = __getattr__
