"""A C program outside the tree builds against the installed library."""

import os
import shlex
import subprocess

import pytest

PROGRAM = r"""
#include <predictd.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    const float observation[] = {2, 3};
    const pd_tensor input = {PD_FLOAT32, {2, {1, 2}}, observation};
    pd_error err;
    pd_client *client = pd_connect(argv[argc - 1], NULL, &err);
    pd_model *model = client ? pd_model_open(client, "linear", &err) : NULL;
    const pd_result *result = model ? pd_predict(model, &input, 1, &err) : NULL;

    if (result)
        printf("%g\n", ((const float *)result->outputs[0].data)[3]);
    else
        puts(err.message);
    pd_disconnect(client);
}
"""

PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(user C)
find_package(predictd 0.1 REQUIRED)
add_executable(user user.c)
target_link_libraries(user predictd::predictd)
"""


def run(*command, **environment):
    return subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", build, "--prefix", folder)
    return folder


@pytest.fixture(autouse=True)
def user_project(tmp_path, monkeypatch):
    (tmp_path / "user.c").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    monkeypatch.chdir(tmp_path)


def test_pkg_config_finds_the_library(prefix, server):
    folder = next(prefix.rglob("predictd.pc")).parent
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "predictd", PKG_CONFIG_PATH=str(folder)))
    run("cc", "-std=c99", "-Wall", "-Wpedantic", "-Werror", "user.c", "-o", "user", *flags)
    assert run("./user", server.address, LD_LIBRARY_PATH=str(folder.parent)) == "32\n"


def test_find_package_finds_the_library(prefix, server):
    run("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    assert run("build/user", server.address) == "32\n"


def test_the_library_exports_only_what_its_header_declares(prefix):
    header = (prefix / "include/predictd.h").read_text()
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", next(prefix.rglob("libpredictd.so")))
    assert "pd_connect" in symbols
    assert [symbol for symbol in symbols.split() if f"{symbol}(" not in header] == []


def test_the_installed_daemon_finds_its_importer(prefix, files):
    assert subprocess.run([prefix / "bin/predictd", "--check", files["linear"]]).returncode == 0
