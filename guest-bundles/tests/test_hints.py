"""What a model and an operator are told of a package that is not here."""

import subprocess
import sys

import pytest
from bundler.guests import GUESTS

import wardian


@pytest.mark.parametrize(
    ("code", "hint"),
    [
        ("pd.read_excel(open('a', 'wb+'), engine='odf')", "odf has no wheel"),
        ("pd.DataFrame().to_xarray()", "`wardian policy add`"),
        ("pd.DataFrame().to_orc('a')", "this build of pyarrow lacks it"),
        ("pd.DataFrame().to_sql('a', 'sqlite://')", "`wardian policy add`"),
        ("pd.DataFrame().to_hdf('a', key='a')", "tables needs native code"),
        ("pd.DataFrame().to_parquet('a', engine='fastparquet')", "fastparquet needs native code"),
        ("import plotly.express as px; px.bar(y=[1]).write_image('a.png')", "fig.write_html"),
    ],
)
def test_a_package_that_another_one_misses_gets_our_hint(box, code, hint):
    error = box.run(f"import pandas as pd\n{code}").error
    assert hint in error.message and hint in error.traceback
    assert "Use pip" not in error.traceback


def test_pandas_gives_the_hint_to_code_that_catches_its_error(box):
    code = "try: __import__('pandas').DataFrame().to_xarray()\nexcept ImportError as e: print(e)"
    assert "No module named 'xarray': the sandbox has" in box.run(code).stdout


@pytest.mark.parametrize(
    "code",
    [
        "raise ValueError('run pip install it')",
        "try: import torch\nexcept ImportError: from os import nothing",
    ],
)
def test_an_error_that_is_about_something_else_gets_no_hint(box, code):
    assert "But " not in box.run(code).error.message


@pytest.mark.parametrize(
    ("package", "step"), [("pdfplumber", "The guest `analysis` has it"), ("pypdfium2", "native")]
)
def test_a_refusal_names_the_next_step(tmp_path, package, step):
    policy = tmp_path / "policy.toml"
    policy.write_text("version = 1\n")
    add = [sys.executable, "-m", "wardian", "policy", "add", policy, package]
    ended = subprocess.run(add, capture_output=True, text=True, check=False)
    assert ended.returncode != 0 and step in ended.stderr


def test_the_default_guest_names_this_one_for_each_of_its_native_packages(guest):
    plain = wardian.Sandbox()
    for package in GUESTS[guest]:
        if package.meson is None and not package.modules:
            continue
        name = package.pin.name
        module = {"pillow": "PIL", "scikit_learn": "sklearn"}.get(name, name)
        assert "ask the operator for the policy" in plain.run(f"import {module}").error.message


def test_what_a_guests_package_does_without_is_not_asked_for(tmp_path, guest):
    policy = tmp_path / "policy.toml"
    policy.write_text(f"version = 1\nextends = '{guest}'\n")
    add = [sys.executable, "-m", "wardian", "policy", "add", policy, "pdfplumber"]
    assert "nothing was added" in subprocess.check_output(add, stderr=subprocess.STDOUT, text=True)


def test_a_pin_comes_before_the_guests_own_version(tmp_path, guest):
    policy = tmp_path / "policy.toml"
    policy.write_text("version = 1\n")
    add = [sys.executable, "-m", "wardian", "policy", "add", policy]
    subprocess.run([*add, "tabulate==0.9.0"], check=True)
    policy.write_text(policy.read_text().replace("\n", f"\nextends = '{guest}'\n", 1))
    subprocess.run([*add, "numpy-financial==1.0.0"], check=True)
    assert wardian.Sandbox(policy).eval("import tabulate; tabulate.__version__") == "0.9.0"
