"""The units, the settings and the man pages that `cmake --install` installs."""

import os
import re
import subprocess

import pytest

pytestmark = pytest.mark.release


def run(*command, **environment):
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def install(build, root, *options):
    run("cmake", "--install", build, "--prefix", "/usr", *options, DESTDIR=str(root))


@pytest.fixture(scope="module")
def root(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    install(build, folder)
    return folder


def test_systemd_finds_nothing_wrong_with_the_units(root):
    units = root / "usr/lib/systemd/system"
    names = [unit.name for unit in units.iterdir()]
    assert len(names) == 4
    (units / "sysinit.target").write_text("[Unit]\nDescription=What every unit needs\n")
    assert run("systemd-analyze", "verify", f"--root={root}", *names, MANPATH=str(root / "usr/share/man")) == ""


def test_the_service_is_exposed_no_more_than_allowed(root):
    report = run("systemd-analyze", "security", "--offline=true", root / "usr/lib/systemd/system/predictd.service")
    assert float(re.search(r"Overall exposure level for predictd.service: (\S+)", report)[1]) <= 1.5


def test_the_settings_are_installed_only_when_asked_for_and_never_over_the_users(build, root, tmp_path):
    assert [folder.name for folder in root.iterdir()] == ["usr"]
    install(build, tmp_path, "--component", "settings")
    settings = tmp_path / "etc/predictd/predictd.yaml"
    assert (tmp_path / re.search(r"(?m)^model_folder: /(.*)", settings.read_text())[1]).is_dir()
    settings.write_text("workers: 3")
    install(build, tmp_path, "--component", "settings")
    assert settings.read_text() == "workers: 3"


def page(root, name):
    return run("man", "--warnings", name, MANPATH=str(root / "usr/share/man"), MANWIDTH="2000", LC_ALL="C.UTF-8")


@pytest.mark.parametrize("command", ["predictd", "predictload", "predictctl predict", "predictctl profile"])
def test_a_man_page_has_every_word_of_the_help(root, command):
    program, *words = command.split()
    usage = run(root / "usr/bin" / program, *words, "--help", ARGP_HELP_FMT="rmargin=2000,no-dup-args-note")
    usage = re.sub(r"(?m)^Usage:|^  or:|(?<=\w):$", "", usage)
    assert set(re.findall(r"\w+", usage)) - set(re.findall(r"\w+", page(root, program))) == set()


def test_the_settings_man_page_spells_the_flags_as_keys(root):
    keys = page(root, "predictd.yaml").split("EXAMPLE")[0]
    assert "max_queued_mb: N" in keys
    assert "parent_fd" not in keys
