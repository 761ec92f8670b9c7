"""The packages that are all Python, and need no change."""

from __future__ import annotations

from recipe import pins
from recipe.pins import Pin

from ..parts import Package


def _wheels(table: str) -> list[Package]:
    rows = [line.split() for line in table.strip().splitlines()]
    return [Package(Pin("pypi", name, version, (sha256,))) for name, version, sha256 in rows]


_MARKUPSAFE_SHA256 = "2e9ad7dd851bf45fab9f75cbff4cb493fee9979e8d8c7c9c3ee119022518edd6"
_PYYAML_SHA256 = "0a4ff1cc504d5eb9d6b29df2b701379809d9a98a6d30c09a0ae135feb9b3b5f4"

FOR_ANALYSIS = (
    *_wheels("""
    beautifulsoup4 4.15.0 d6f88de62e1d4e38ecb1077eb9724cd0eff29d2a08ca16a401e9b9e93f117cf9
    charset_normalizer 3.5.3 96e268b0cbda016ac519513294fcd17032264085b600abaac58b93049477e132
    cycler 0.12.1 85cef7cff222d8644161529808465972e51340599459b8ac3ccbac5a854e0d30
    et_xmlfile 2.0.0 7a91720bc756843502c3b7504c77b8fe44217c85c537d85037f0f536151b2caa
    fonttools 4.69.1 20e9dfac71694d9eeae48bb53c877bdf43b914794d69a769940728a1929cc835
    html5lib 1.1 0d78f8fde1c230e99fe37986a60526d7049ed4bf8a9fadbad5f00e22e58e041d
    jinja2 3.1.6 85ece4451f492d0c13c5dd7c13a64681a86afae63a5f347908daf103ce6d2f67
    mpmath 1.3.0 a0b2b9fe80bbcd81a6647ff13108738cfb482d481d826cc0e02f5b35e5c88d2c
    narwhals 2.31.0 0c24d825592f8dee23e9fc869d7a129456481f6e7708def3091d04f68efafde6
    networkx 3.7 e3fd2c13a7814cee3746340d8d7f8598a67f16a58bf47fb7f8793fab6efca1b0
    openpyxl 3.1.5 5282c12b107bffeef825f4617dc029afaf41d0ea60823bbb665ef3079dc79de2
    packaging 26.4 81383611a09c1bc0b08b76e0fd5829d7c6824c65b27a6aee339da133f4233ea2
    pdfplumber 0.11.11 81fd7c493ac69a0645a68da49320e4e2cace05d99824439accc7b5b3d955f3bc
    pyparsing 3.3.4 908d480b884e4c8418067f47abf4c4a90ac920b2b4e9436d6ca18080337b2dac
    python_dateutil 4.0.0 a5e246f79eb80475e691bf93862cead98decd8a498cf53ba0516fcdc0f50dc1c
    python_docx 1.2.0 3fd478f3250fbbbfd3b94fe1e985955737c145627498896a8a6bf81f4baf66c7
    python_pptx 1.0.2 160838e0b8565a8b1f67947675886e9fea18aa5e795db7ae531606d68e785cba
    pytz 2026.6 7fed3fee8fd6bd4a2b7b75a8d56021d0624127bf69bd5691f115db929ac570b3
    reportlab 5.2.0 f4a845887546f3df3fe67b5efc48742daa3bf5540a756921e1e3253f0cd70629
    seaborn 0.13.2 636f8336facf092165e27924f223d3c62ca560b1f2bb5dff7ab7fad265361987
    six 1.17.0 4721f391ed90541fddacab5acf947aa0d3dc7d27b2e1e8eda2be8970586c3274
    soupsieve 4.1.6 85558f511c7d71e6695637939f3ff5997d54100abeca44df0d02903fe9368808
    sympy 1.14.0 e091cc3e99d2141a0ba2847328f5479b05d94a6635cb96148ccb3f34671bd8f5
    tabulate 0.10.0 f0b0622e567335c8fabaaa659f1b33bcb6ddfe2e496071b743aa113f8774f2d3
    tqdm 4.70.2 5420da0446299e28e4ffacbf567e78f76c304202c830ce2d8333284137ec592e
    typing_extensions 4.16.0 481caa481374e813c1b176ada14e97f1f67a4539ce9cfeb3f350d78d6370c2e8
    webencodings 0.6.1 7fab6269c8bf237c657876b52058ccb182e861518d1c695c1a9aaa8c1c105d5b
    xlrd 2.0.2 ea762c3d29f4cca48d82df517b6d89fbce4db3107f9d78713e48cd321d5c9aa9
    xlsxwriter 3.3.7 84de3a3305e003b4d5a8dfaa48af9b62dc0f3c8a216bda967d032e9e6ec738ae
    """),
    Package(pins.TZDATA),
    # Without their optional C.
    Package(
        Pin("sdist", "markupsafe", "3.0.4", (_MARKUPSAFE_SHA256,)), folders=("src/markupsafe",)
    ),
    Package(Pin("sdist", "pyyaml", "6.0.5", (_PYYAML_SHA256,)), folders=("lib/yaml",)),
)

FOR_SCIENCE = _wheels("""
    cloudpickle 3.1.3 1654f4f18e416447210a63c5c25a135d65a292156aa5fa519dfa4baf7726dddb
    formulaic 1.2.2 0f84ff49e3fc9dc0e68ab08a0a9427874021aa6c558e66b44dc634a35739b09b
    interface_meta 2.0.1 f38016bef9a4429b6d0792d809be7b65e9781820c674bf7f463999086b6e6323
    patsy 1.0.3 d3dbebe8fd5f46e29912d030b63c6268647b59bf788a99e2af28a30234cf357c
    wrapt 2.5.2 61eb54e9540ea522c2c4752a57549a83d3c67e6704ed708403d28e067aaf90f0
""")
