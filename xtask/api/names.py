"""The public paths of a crate, and the one name by which the listing calls each type."""

from collections.abc import Iterator

from rustdoc import Crate, Foreign, Item, Rustdoc

#: Starts the name of a type that users can reach through a signature, but not name.
UNNAMEABLE = "_::"
TYPE_KINDS = {"struct", "enum", "union", "trait"}
NAMESPACES = {"function": "value", "constant": "value", "static": "value", "macro": "macro"}
Export = tuple[str, Item | Foreign]


def namespace(target: Item | Foreign) -> str:
    return NAMESPACES.get(target.kind, "type")


def exports(rustdoc: Rustdoc, module: Item, visiting: tuple[Item, ...] = ()) -> list[Export]:
    """The documented names in `module`, and what each stands for."""
    named: list[Export] = []
    by_glob: list[Export] = []
    for item in module.children(module.inner["items" if module.kind == "module" else "variants"]):
        if not item.is_public or item.kind == "impl":
            continue
        if item.kind != "use":
            named.append((item.name, item))
        else:
            target = rustdoc.resolve(item.crate, item.inner["id"])
            if not item.inner["is_glob"]:
                named.append((item.inner["name"], target))
            elif isinstance(target, Foreign):
                named.append(("*", target))
            elif target not in visiting:
                by_glob += exports(rustdoc, target, (*visiting, module))
    taken = {(name, namespace(target)) for name, target in named}
    named += [(name, it) for name, it in by_glob if (name, namespace(it)) not in taken]
    return [(name, it) for name, it in named if isinstance(it, Foreign) or not it.is_hidden]


def is_cube_module(module: Item) -> bool:
    path, known = module.definition, module.crate.by_path
    return ("function", *path) in known and ("function", *path, "expand") in known


def public_paths(rustdoc: Rustdoc, crate: Crate) -> Iterator[Export]:
    def walk(module: Item, prefix: str, parents: tuple[Item, ...]) -> Iterator[Export]:
        for name, target in exports(rustdoc, module):
            # Kernels call the functions that `#[cube]` puts in a module, and need nothing else.
            if is_cube_module(module) and target.kind != "function":
                continue
            yield f"{prefix}::{name}", target
            if isinstance(target, Item) and target.kind == "module" and target not in parents:
                yield from walk(target, f"{prefix}::{name}", (*parents, target))

    return walk(crate.root, crate.root.name, (crate.root,))


class Names:
    """A type keeps the name it was released with, even if it has gained a shorter one."""

    def __init__(self, rustdoc: Rustdoc, with_all_features: Crate, released: set[str]) -> None:
        self.released = released
        self.paths: dict[tuple[str, ...], list[str]] = {}
        for path, target in public_paths(rustdoc, with_all_features):
            if isinstance(target, Item) and target.kind in TYPE_KINDS:
                self.paths.setdefault(target.definition, []).append(path)

    def is_nameable(self, item: Item) -> bool:
        return item.definition in self.paths

    def name(self, item: Item) -> str:
        paths = sorted(self.paths.get(item.definition, []), key=lambda it: (it.count(":"), it))
        choices = [*paths, UNNAMEABLE + item.name]
        return next((it for it in choices if it in self.released), choices[0])
