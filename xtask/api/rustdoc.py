"""Running rustdoc, and following its JSON from one crate into another."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from workspace import Features, Json, Library, Refusal, Workspace, run

#: Rust 1.95 writes 57. The rustdoc-types crate's changelog says what later versions change.
FORMAT_VERSIONS = [57]
STANDARD_CRATES = {"core", "alloc", "std"}


def variant(value: Json) -> tuple[str, Json]:
    """The name and content of one of rustdoc's enums."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


class Crate:
    """Rustdoc's JSON for one crate."""

    def __init__(self, data: Json) -> None:
        if data["format_version"] not in FORMAT_VERSIONS:
            raise Refusal(
                f"this rustdoc writes JSON format {data['format_version']}, and the API guard "
                f"knows only {FORMAT_VERSIONS}. Use Rust 1.95, or add the version to "
                "xtask/api/rustdoc.py and make the guard's tests pass with it"
            )
        self.data = data
        self.root = Item(self, data["root"])
        self.by_path = {
            (it["kind"], *it["path"]): Item(self, int(id))
            for id, it in data["paths"].items()
            if it["crate_id"] == 0 and id in data["index"]
        }
        self.trait_impls = {
            Item(self, it["id"])
            for it in data["index"].values()
            if (impl := it["inner"].get("impl")) and it["crate_id"] == 0
            if impl["trait"] and not impl["blanket_impl"]
        }


@dataclass(frozen=True)
class Item:
    """An item of one of the workspace's crates."""

    crate: Crate
    id: int

    @cached_property
    def data(self) -> Json:
        return self.crate.data["index"][str(self.id)]

    @property
    def name(self) -> str:
        return self.data["name"] or ""

    @cached_property
    def kind(self) -> str:
        return variant(self.data["inner"])[0]

    @cached_property
    def inner(self) -> Json:
        return variant(self.data["inner"])[1]

    @property
    def is_hidden(self) -> bool:
        return {"other": "#[doc(hidden)]"} in self.data["attrs"]

    @property
    def is_public(self) -> bool:
        # Variants, their fields and the items of traits have the default visibility.
        return self.data["visibility"] in ("public", "default") and not self.is_hidden

    @property
    def is_exhaustive(self) -> bool:
        return "non_exhaustive" not in self.data["attrs"]

    @property
    def representation(self) -> Json:
        """The parts of `#[repr(...)]`."""
        parts = dict(map(variant, self.data["attrs"])).get("repr", {})
        return {key: value for key, value in parts.items() if value not in (None, "rust")}

    @property
    def definition(self) -> tuple[str, ...]:
        """Its path through private modules, which is the same under each set of features."""
        return tuple(self.crate.data["paths"][str(self.id)]["path"])

    def children(self, ids: Iterable[int]) -> Iterator["Item"]:
        return (Item(self.crate, id) for id in ids)


@dataclass(frozen=True)
class Foreign:
    """An item of the standard library or of another project's crate."""

    kind: str
    path: str
    #: Its crate and that crate's major version; None for the standard library and our macros.
    dependency: str | None


class Rustdoc:
    """Documents each crate once, as it is needed, and in parallel."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.threads = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
        self.runs: dict[tuple[str, Features], Future[Crate]] = {}

    def start(self, library: Library, features: Features) -> Future[Crate]:
        key = (library.package, features)
        if key not in self.runs:
            self.runs[key] = self.threads.submit(self.document, library, features)
        return self.runs[key]

    def document(self, library: Library, features: Features) -> Crate:
        name, package = library.target["name"], self.workspace.packages[library.package]
        command = [os.environ.get("RUSTDOC", "rustdoc"), library.target["src_path"]]
        command += [f"--crate-name={name}", f"--edition={library.target['edition']}"]
        command += [f'--cfg=feature="{feature}"' for feature in features]
        command += [f"-Ldependency={library.file.parent}", "--cap-lints=allow"]
        for alias, dependency in self.workspace.dependencies(library, features).items():
            command.append(f"--extern={alias}={dependency.file}")
        # Without these, rustdoc leaves out hidden required methods, and the impls of types that
        # a user can reach but not name.
        command += ["--document-hidden-items", "--document-private-items"]
        with tempfile.TemporaryDirectory() as folder:
            run(
                [*command, "-Zunstable-options", "--output-format=json", f"--out-dir={folder}"],
                self.workspace.root,
                RUSTC_BOOTSTRAP="1",
                CARGO_CRATE_NAME=name,
                CARGO_MANIFEST_DIR=str(Path(package["manifest_path"]).parent),
                CARGO_PKG_NAME=library.package,
                CARGO_PKG_VERSION=library.version,
            )
            return Crate(json.loads(Path(folder, f"{name}.json").read_bytes()))

    def prefetch(self, crate: Crate) -> None:
        """Starts on the members that `crate` re-exports from."""
        for item in crate.data["index"].values():
            if summary := crate.data["paths"].get(str(item["inner"].get("use", {}).get("id"))):
                member = self.workspace.members.get(summary["path"][0])
                if member and summary["crate_id"] != 0:
                    self.start(member, member.features)

    def resolve(self, crate: Crate, id: int) -> Item | Foreign:
        """The definition of what `crate` calls `id`."""
        if crate.data["index"].get(str(id), {}).get("crate_id") == 0:
            return Item(crate, id)
        summary = crate.data["paths"][str(id)]
        owner, *path = summary["path"]
        if member := self.workspace.members.get(owner):
            home = self.start(member, member.features).result()
            return home.by_path[(summary["kind"], owner, *path)]
        # Rustdoc gives the private modules that hold a definition, and any release may move those.
        if owner in STANDARD_CRATES:
            return Foreign(summary["kind"], "::".join(["std", *path[:-1][:1], *path[-1:]]), None)
        file = crate.data["external_crates"][str(summary["crate_id"])]["path"]
        version = self.workspace.major_version(file)
        dependency = version and f"{owner} {version}"
        return Foreign(summary["kind"], "::".join([owner, *path[-1:]]), dependency)
