"""Which way each character of a line runs, by Unicode's Annex 9, without its explicit controls."""

import re
import unicodedata

# One letter for each class, so that the rules can be patterns. Any other is neutral.
_LETTERS = {"L": "L", "R": "R", "AL": "A", "EN": "E", "AN": "N", "ES": "+", "ET": "$", "CS": ","}
_LETTERS["NSM"] = "m"
_CLOSING = {"(": ")", "[": "]", "{": "}"}


def levels(characters: list[int], base: int) -> bytes:
    """The line's own level, and then each character's. A `base` of -1 asks to find that."""
    text = "".join(map(chr, characters))
    types = "".join(_LETTERS.get(unicodedata.bidirectional(one), " ") for one in text)
    if base < 0:
        base = int(re.sub("[^LRA]", "", types)[:1] in ("R", "A"))
    edge = "LR"[base]
    types = _resolve_brackets(text, _resolve_numbers(edge + types), edge) + edge

    def resolve_neutrals(run: re.Match[str]) -> str:
        before, after = types[run.start() - 1] == "L", types[run.end()] == "L"
        return (edge if before != after else "L" if before else "R") * len(run[0])

    by_type = {"L": 2 * base, "R": 1, "E": 2, "N": 2}
    return bytes([base, *map(by_type.__getitem__, re.sub(" +", resolve_neutrals, types)[1:-1])])


def _resolve_numbers(types: str) -> str:
    types = re.sub("(.)m+", lambda run: run[1] * len(run[0]), types)
    types = re.sub("A[^LR]*", lambda run: run[0].replace("E", "N").replace("A", "R"), types)
    types = re.sub("(?<=N),(?=N)", "N", re.sub("(?<=E)[+,](?=E)", "E", types))
    types = re.sub(r"\$+(?=E)|(?<=E)\$+", lambda run: "E" * len(run[0]), types)
    return re.sub("L[^R]*", lambda run: run[0].replace("E", "L"), re.sub("[+,$]", " ", types))


def _resolve_brackets(text: str, types: str, edge: str) -> str:
    """`types` has the line's edge before those of `text`."""
    pairs, opened = [], []
    for place, character in enumerate(text, 1):
        if character in _CLOSING:
            opened.append((place, _CLOSING[character]))
        elif opened and character == opened[-1][1]:
            pairs.append((opened.pop()[0], place))
    for start, end in sorted(pairs):
        strong = re.sub("[EN]", "R", types)
        if inside := strong[start:end].strip():
            way = edge if edge in inside else strong[:start].rstrip()[-1]
            types = f"{types[:start]}{way}{types[start + 1 : end]}{way}{types[end + 1 :]}"
    return types
