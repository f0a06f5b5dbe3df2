"""The ways that a team installs and runs the service."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import ExitStack

import pytest
import yaml

from tests.operations.sites import create_first_admin, format_medline, upload_batch
from tests.support.services import (
    ROOT,
    MissingProgramError,
    Process,
    Redis,
    Site,
    create_http_session,
    find_free_port,
    wait_until,
)


def test_the_deployment_check_is_clean_behind_a_tls_proxy(tmp_path):
    site = Site(tmp_path, MTIFL_URL="https://mesh.example.org")
    check = [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level=WARNING"]

    assert "no issues (2 silenced)" in site.capture_output(
        check
    )  # HSTS for subdomains, and preload


def test_a_malformed_variable_is_refused_in_a_sentence(tmp_path):
    with pytest.raises(RuntimeError, match=r"^DATABASE_URL must start with postgres://"):
        Site(tmp_path, DATABASE_URL="mysql://x").run("flags")


def test_compose_accepts_the_file(tmp_path):
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(compose[0]) or subprocess.run([*compose, "version"]).returncode:
        raise MissingProgramError("Docker Compose is not installed")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    (tmp_path / ".env").write_text("POSTGRES_PASSWORD=for-tests\n")

    resolved = yaml.safe_load(subprocess.check_output([*compose, "config"], cwd=tmp_path))

    assert set(resolved["services"]) == {"web", "worker", "scheduler", "postgres", "redis"}
    assert resolved["services"]["worker"]["environment"]["PGPASSWORD"] == "for-tests"


def test_compose_s_commands_start_together_and_import_a_batch(tmp_path, postgres):
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    port = find_free_port()
    local = {"0.0.0.0": "127.0.0.1", "8000": str(port)}
    with ExitStack() as running:
        redis = running.enter_context(Redis(tmp_path))
        site = Site(tmp_path, DATABASE_URL=postgres.create_database(), CELERY_BROKER_URL=redis.url)
        site.url = f"http://127.0.0.1:{port}"
        for name in ("web", "worker", "scheduler"):
            program, *arguments = (local.get(word, word) for word in services[name]["command"])
            assert program == "mtifl-eval"
            running.enter_context(site.start(*arguments))
        admin = create_first_admin(site, tmp_path / "web.log")
        health = [
            word.replace("8000", str(port)) for word in services["web"]["healthcheck"]["test"]
        ]
        subprocess.run([sys.executable, *health[2:]], check=True, env={"no_proxy": "*"})

        batch = upload_batch(site, admin, {"three.nbib": format_medline(range(1, 4))})

        wait_until(lambda: admin.get(batch).json()["state"] == "done", "the import")
        assert admin.get(batch).json()["account"]["added"] == 3


def build_wheel(directory):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-twheel", f"-d{directory}"], cwd=ROOT
    )
    return next(directory.glob("*.whl"))


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_serves_styled_pages_from_outside_the_checkout(tmp_path, origin):
    if origin == "git" and not (ROOT / ".git").exists():
        raise MissingProgramError("this is not a git checkout")
    package = build_wheel(tmp_path) if origin == "wheel" else f"git+{ROOT.as_uri()}"
    home = tmp_path / "venv"
    venv.create(home)
    # Reuse the libraries without the checkout: Python does not process nested .pth files.
    packages = next(home.glob("lib/*/site-packages"))
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    python = home / "bin/python"
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "-I"]
    subprocess.run([python, "-m", "pip", *install, "--no-compile", package], check=True, cwd=home)
    site = Site(tmp_path, PYTHONPATH="")
    port = find_free_port()
    site.url = f"http://127.0.0.1:{port}"
    command = [home / "bin/mtifl-eval", "web", "--port", str(port)]

    with Process(command, tmp_path / "web.log", env=site.env, cwd=home):
        page = create_first_admin(site, tmp_path / "web.log").get(f"{site.url}/people/").text
        styles = re.findall(r'rel="stylesheet" href="([^"]+)"', page)
        served = [
            create_http_session().get(site.url + path).headers["Content-Type"] for path in styles
        ]

    assert (packages / "mtifl_eval/templates/base.html").exists()
    assert {kind.split(";")[0] for kind in served} == {"text/css"}


def test_start_up_loads_no_slow_library(tmp_path):
    loaded = json.loads(Site(tmp_path).call("tests.operations.sites:print_loaded_modules"))

    assert "metrics.monitoring.urls" in loaded
    assert {"numpy", "scipy", "sklearn", "vl_convert", "celery"}.isdisjoint(loaded)


def test_a_command_on_files_alone_leaves_no_state(tmp_path):
    (tmp_path / "one.nbib").write_text(format_medline([1]))

    assert '"pmid":1' in Site(tmp_path).run("read", tmp_path / "one.nbib").replace(" ", "")
    assert not (tmp_path / "data").exists()
