"""What cargo knows: packages, features, and the libraries that the shared build has made."""

import json
import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

Json = Any
Features = frozenset[str]
LIBRARY_KINDS = {"lib", "rlib", "proc-macro"}


class Refusal(Exception):
    """The guard cannot give an answer."""


class Library(NamedTuple):
    """One compiled library. A package has several if build scripts use it with other options."""

    package: str
    version: str
    target: Json
    features: Features
    file: Path


def run(command: list[str], folder: Path, **environment: str) -> str:
    environment = os.environ | environment
    result = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", check=False
    )
    if result.returncode:
        raise Refusal(f"{' '.join(command[:3])} failed:\n{result.stderr}")
    return result.stdout


def major(version: str) -> str:
    """The part of a version, or of a requirement, that compatible releases share."""
    return re.sub(r"^\D*((?:0\.)*\d+).*", r"\1", version)


def read_library(artifact: Json) -> Library:
    # An id ends in `#name@version`, or in `name#version` if the folder has the package's name.
    *_, package, version = re.split("[/#@]", artifact["package_id"])
    files = [Path(name) for name in artifact["filenames"]]
    file = next((it for it in files if it.suffix == ".rmeta"), files[0])
    return Library(package, version, artifact["target"], frozenset(artifact["features"]), file)


class Workspace:
    """A built workspace, whose public crate `facade` shares its name with a program."""

    def __init__(self, root: Path, facade: str) -> None:
        cargo = os.environ.get("CARGO", "cargo")
        metadata = json.loads(run([cargo, "metadata", "--no-deps", "--format-version=1"], root))
        # Any other selection would change the dependencies' features, and compile them again.
        build = f"build --release --workspace --locked --bin {facade}".split()
        output = run([cargo, *build, "--message-format=json-render-diagnostics"], root)
        self.root = root
        self.packages = {it["name"]: it for it in metadata["packages"]}
        self.libraries = [
            read_library(it)
            for it in map(json.loads, output.splitlines())
            if it["reason"] == "compiler-artifact" and LIBRARY_KINDS & set(it["target"]["kind"])
        ]
        #: The workspace's own libraries, by crate name. Procedural macros have only names to list.
        self.members = {
            it.target["name"]: it
            for it in self.libraries
            if it.package in self.packages and it.target["kind"] != ["proc-macro"]
        }
        self.facade = self.members[facade]
        self.features: dict[str, list[str]] = self.packages[facade]["features"]

    def enabled_by(self, features: Iterable[str]) -> Features:
        """`features` of the facade, and those that they enable in turn."""
        found = frozenset(features).intersection(self.features)
        more = {it for name in found for it in self.features[name] if it in self.features}
        return found if more <= found else self.enabled_by(found | more)

    def feature_sets(self) -> set[Features]:
        """No feature, each alone, and all."""
        choices = [[], *([name] for name in self.features), list(self.features)]
        return {self.enabled_by(choice) for choice in choices}

    def dependencies(self, library: Library, features: Features) -> dict[str, Library]:
        """The libraries that a member can name when it has `features`, by those names."""
        package = self.packages[library.package]
        entries = [it for name in features for it in package["features"][name]]
        enabled = {it.removeprefix("dep:").split("/")[0] for it in entries}
        metadata = library.file.read_bytes()
        found = {}
        for dependency in package["dependencies"]:
            name = dependency["rename"] or dependency["name"]
            if dependency["kind"] or (dependency["optional"] and name not in enabled):
                continue
            builds = [it for it in self.libraries if it.package == dependency["name"]]
            wanted = major(dependency["req"])
            builds = [it for it in builds if major(it.version) == wanted] or builds
            if not builds and not dependency["target"]:
                raise Refusal(f"{library.package} can use {name}, which the build does not make")
            if builds:
                # Cargo does not say which build was used, but the member records its file's hash.
                build = max(builds, key=lambda it: it.file.stem[-16:].encode() in metadata)
                found[(dependency["rename"] or build.target["name"]).replace("-", "_")] = build
        return found

    def major_version(self, file: str) -> str | None:
        """That of the dependency which was compiled to `file`."""
        for library in self.libraries:
            if library.file.stem == Path(file).stem and library.package not in self.packages:
                return major(library.version)
        return None
