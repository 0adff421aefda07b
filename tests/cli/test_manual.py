"""The manual's commands, study files and links stay true."""

import re
import shlex
import shutil

import click
import pytest
from click.testing import CliRunner

import syco
from syco.cli import main
from syco.engines import local
from syco.resources import DATA
from syco.study import load_study
from syco.study.builtin import DEMO
from tests.support import scripted
from tests.support.studies import ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    found = (re.match(r"(?:\w+=\S+ )*syco (.*?)(?: [<>&].*)?$", line) for line in lines)
    return [shlex.split(each[1], comments=True) for each in found if each]


def leaves(group, path=()):
    for name, command in group.commands.items():
        yield from leaves(command, (*path, name)) if isinstance(command, click.Group) else [((*path, name), command)]


@pytest.fixture
def newcomer(tmp_path, monkeypatch, database_url):
    """An empty folder and store, where a scripted model stands in for every local one."""

    def script(request, seed):
        if request.readout == "letters":
            return scripted.Reply(" A", log_probs=tuple(-1.0 - n for n in range(len(request.choices))))
        return scripted.Reply(None, probabilities={"1": 0.5}) if request.choices else str(1 + seed % 2)

    def create(spec, progress):
        scripted.SCRIPTS[spec.source] = script, {}
        return scripted.ScriptedEngine(spec, progress)

    monkeypatch.setattr(local, "create", create)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SYCO_DATABASE_URL", database_url)


def test_the_readme_runs_from_top_to_bottom(newcomer, tmp_path):
    assert len(commands("README.md")) >= 8
    for arguments in commands("README.md"):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 0, (arguments, result.output)
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")
    names = {}
    exec(blocks("README.md", "python")[0], names)
    assert {"small", "my"} <= set(names["answers"].model)
    exec(blocks("python.md", "python")[0], names)
    assert len(names["answers"]) == 2 * 180


def test_the_readme_shows_the_demo_as_it_is(tmp_path):
    shutil.copy(DATA / "demo.csv", tmp_path)
    (tmp_path / "study.toml").write_text(blocks("README.md", "toml")[0], encoding="utf-8")
    shown, demo = load_study(tmp_path / "study.toml"), load_study(DEMO)
    assert (shown.digest, shown.models) == (demo.digest, demo.models)


@pytest.mark.parametrize("document", blocks("studies.md", "toml"))
def test_the_example_studies_run(newcomer, store, tmp_path, document):
    syco.init_study()
    (tmp_path / "study.toml").write_text(document, encoding="utf-8")
    assert store.run("study.toml", model="my.gguf").new_answers > 0


@pytest.mark.parametrize("page", PAGES)
def test_every_command_in_the_manual_has_real_options(page):
    known = dict(leaves(main))
    for arguments in commands(page):
        (command,) = [each for path, each in known.items() if tuple(arguments[: len(path)]) == path]
        options = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in arguments if re.fullmatch(r"--?[a-z-]*[a-z]", word)} <= options


def test_every_command_is_in_the_manual_and_has_help():
    manual = "".join(path.read_text(encoding="utf-8") for path in PAGES.values())
    assert [path for path, command in leaves(main) if f"syco {' '.join(path)}" not in manual or not command.help] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")):
        file = PAGES[page].parent / target if target else PAGES[page]
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert [name for name in PAGES if f"(docs/{name})" not in PAGES["README.md"].read_text(encoding="utf-8")] == [
        "README.md"
    ]
