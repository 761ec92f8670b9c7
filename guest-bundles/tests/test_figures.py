import pytest

import wardian

START = "import matplotlib, matplotlib.pyplot as plt\n"


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("plt.plot([1, 2])", ["figure-1.png"]),
        (
            "plt.plot([1]); plt.show(); plt.bar(['a'], [1]); plt.show()",
            ["figure-1.png", "figure-2.png"],
        ),
        ("matplotlib.use('Agg'); plt.plot([1]); plt.show(); plt.close()", ["figure-1.png"]),
        ("plt.plot([1]); plt.savefig('mine.png')", ["mine.png"]),
        ("plt.plot([1]); plt.savefig('mine.png'); plt.show()", ["figure-1.png", "mine.png"]),
        ("plt.plot([1]); plt.show(); plt.savefig('mine.png')", ["figure-1.png", "mine.png"]),
        ("plt.plot([1]); plt.gcf().show()", ["figure-1.png"]),
        ("plt.plot([1]); plt.close()", []),
        ("plt.figure()", []),
        ("plt.plot([1]); plt.savefig('/tmp/a.png')", ["figure-1.png"]),
        ("plt.plot([1]); plt.savefig('/tmp/a'); plt.close()", ["figure-1.png"]),
        ("plt.plot([1]); plt.savefig('/tmp/a.png'); plt.show()", ["figure-1.png"]),
        ("plt.plot([1]); plt.savefig('/mnt/data/mine.png')", ["mine.png"]),
        ("plt.plot([1]); plt.show(); plt.show()", ["figure-1.png"]),
        ("fig, ax = plt.subplots(); ax.plot([1]); fig", ["figure-1.png"]),
        ("fig, ax = plt.subplots(); ax.plot([1]); plt.close(); fig", ["figure-1.png"]),
        ("fig, ax = plt.subplots(); ax.plot([1]); display(fig)", ["figure-1.png"]),
        ("fig = matplotlib.figure.Figure(); fig.add_subplot().plot([1]); fig", ["figure-1.png"]),
        ("from PIL import Image; Image.effect_noise((99, 99), 50).show()", ["figure-1.png"]),
        ("from PIL import Image; Image.effect_noise((99, 99), 50)", ["figure-1.png"]),
        ("plt.plot([1]); 1 / 0", ["figure-1.png"]),
        ("import seaborn; seaborn.heatmap([[1, 2]]); plt.title('שלום (1)')", ["figure-1.png"]),
    ],
)
def test_a_figure_comes_back_if_it_is_shown_or_left_unsaved(box, code, names):
    outcome = box.run(START + code)
    assert ([file.path for file in outcome.files], outcome.stderr) == (names, ""), outcome.error
    assert all(file.content.startswith(b"\x89PNG") and file.size > 3000 for file in outcome.files)


def test_drawing_after_show_starts_a_new_figure(box):
    assert box.eval(START + "plt.plot([1]); plt.show(); plt.plot([2]); len(plt.gca().lines)") == 1


def test_a_script_can_check_the_figure_that_it_has_shown(box):
    shown = START + "plt.plot([1]); plt.plot([2]); plt.show(); "
    assert box.eval(shown + "len(plt.gca().lines)") == 2
    assert box.eval(shown + "plt.close(); len(plt.gca().lines)") == 0
    assert box.eval(shown + "plt.savefig('a.png'); len(plt.plot([3])[0].axes.lines)") == 1
    with box.session() as session:
        session.run(shown)
        assert session.eval("len(plt.gca().lines)") == 0


def test_each_call_of_a_session_gives_its_own_figures(box):
    with box.session() as session:
        calls = [START + "plt.plot([1])", "1", "plt.plot([2]); assert len(plt.gca().lines) == 1"]
        outcomes = [session.run(code) for code in calls]
    names = [[file.path for file in outcome.files] for outcome in outcomes]
    assert names == [["figure-1.png"], [], ["figure-2.png"]]
    assert outcomes[2].ok


def test_one_that_cannot_be_drawn_is_a_warning(box):
    outcome = box.run(START + r"plt.title('$\\nonsense$')")
    assert outcome.ok and not outcome.files
    assert "could not be saved" in outcome.warnings[0]


def test_a_model_is_told_of_the_packages_and_gets_the_image(box):
    dispatcher = wardian.Dispatcher(box)
    assert "numpy 2.5.5, pandas 3.1.2" in str(dispatcher.definitions("anthropic"))
    call = {
        "type": "tool_use",
        "id": "t",
        "name": "run_python",
        "input": {"code": START + "plt.plot([1])"},
    }
    assert [block["type"] for block in dispatcher.dispatch(call)["content"]] == ["text", "image"]


@pytest.mark.parametrize("first", ["plt.show()", "pass"])
@pytest.mark.parametrize(
    ("later", "name"),
    [
        ("plt.savefig('mine.png')", "mine.png"),
        ("ax.set_title('T'); plt.show()", "figure-2.png"),
        ("fig", "figure-2.png"),
        ("display(fig)", "figure-2.png"),
    ],
)
def test_a_later_call_still_has_the_figure(box, first, later, name):
    with box.session() as session:
        session.run(START + f"fig, ax = plt.subplots(); ax.bar([1], [1], color='r'); {first}")
        outcome = session.run(later)
        assert ([file.path for file in outcome.files], outcome.warnings) == ([name], [])
        assert session.eval(f"(plt.imread({name!r}) == (1, 0, 0, 1)).all(2).mean().item()") > 0.3


def test_changed_axes_are_shown_again_in_the_same_call(box):
    code = "fig, ax = plt.subplots(); ax.plot([1]); plt.show(); ax.set_title('T'); plt.show()"
    first, second = box.run(START + code).files
    assert first.content != second.content


@pytest.mark.parametrize(
    ("code", "warning"),
    [
        ("plt.plot([1]); plt.close(); plt.savefig('a.png')", "wrote an empty figure"),
        ("plt.show()", "found no figure"),
        ("plt.plot([1])\nfor n in range(9): plt.savefig(f'/tmp/{n}.png', dpi=9)", "1 more figures"),
    ],
)
def test_a_figure_is_never_blank_or_lost_without_a_word(box, code, warning):
    [said] = box.run(START + code).warnings
    assert warning in said


def test_a_frame_is_displayed_with_all_its_columns(box):
    assert "29" in box.run("import pandas; display(pandas.DataFrame([range(30)]))").stdout.split()
