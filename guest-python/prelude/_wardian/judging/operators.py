"""The special methods that a handle can have."""


def _special(names: str) -> frozenset[str]:
    return frozenset(f"__{name}__" for name in names.split())


_ARITHMETIC = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"

# Their answer tells the test nothing about a value of its own.
OF_ONE = _special("""
    abs call ceil complex delitem enter float floor format fspath getitem hash index int invert iter
    len neg next pos repr reversed round setitem str trunc
""")
OF_TWO = _special("eq ne lt le gt ge") | _special(
    " ".join(f"{name} r{name} i{name}" for name in _ARITHMETIC.split())
)
ALL = OF_ONE | OF_TWO | _special("bool contains exit")

# A handle passes on these attributes too. Libraries ask for the others to learn how to treat it.
ATTRIBUTES = _special("annotations code defaults func kwdefaults members name qualname self slots")


def is_passed_on(attribute: str) -> bool:
    return attribute in ATTRIBUTES or not (attribute.startswith("__") and attribute.endswith("__"))
