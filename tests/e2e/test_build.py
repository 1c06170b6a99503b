"""`sam build`."""

import os
from pathlib import Path

import pytest

from harness import POLICY, Cloud


def test_the_package_is_the_binary_and_the_chosen_policy(built: Path) -> None:
    package = built / "Function"
    assert sorted(path.name for path in package.iterdir()) == ["bootstrap", "policy.yaml"]
    assert (package / "policy.yaml").read_text() == POLICY.read_text()


def test_a_bad_policy_fails_the_build_at_its_line(cloud: Cloud, tmp_path: Path) -> None:
    policy = tmp_path / "my policy.yaml"
    policy.write_text("version: 1\npolicies:\n  - name: typo\n    versoning: {protect: true}\n")
    done = cloud.sam_build(tmp_path / "build", policy=policy, status=1)
    assert "my policy.yaml:4" in done.stdout + done.stderr
    assert not (tmp_path / "build/template.yaml").exists()


@pytest.mark.parametrize(("architecture", "target"), [("x86_64", "x86_64"), ("arm64", "aarch64")])
def test_the_architecture_reaches_cargo_lambda(cloud: Cloud, tmp_path: Path, architecture: str, target: str) -> None:
    # Only the host's target is sure to be installed, so this cargo records its arguments and builds nothing.
    calls, cargo = tmp_path / "calls", tmp_path / "cargo"
    cargo.write_text(f'#!/bin/sh\necho "$@" >> "{calls}"\n')
    cargo.chmod(0o755)
    path = f"{tmp_path}{os.pathsep}{cloud.env['PATH']}"
    overrides = ("--parameter-overrides", f"Architecture={architecture}")
    cloud.sam_build(tmp_path / "build", *overrides, PATH=path, BUCKETWATCH_PROFILE="release")
    (build,) = [call for call in calls.read_text().splitlines() if call.startswith("lambda build")]
    assert f"--target {target}-unknown-linux-gnu" in build
