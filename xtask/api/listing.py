"""The API under one set of features, as lines that each state one thing that users may rely on.

What an addition can break has a line too, so that every break is a lost line. `exhaustive` lists
all fields or variants, and `can implement` lists all that an impl of a trait needs.
"""

import re
from collections.abc import Iterator

from names import TYPE_KINDS, UNNAMEABLE, Names, public_paths
from rustdoc import Crate, Foreign, Item, Rustdoc, variant
from signatures import Scope, angled, where
from workspace import Json, Refusal

#: The compiler implements these, and stable Rust cannot name them.
UNSTABLE_TRAITS = {"std::marker::Freeze", "std::marker::UnsafeUnpin", "std::clone::TrivialClone"}
#: The types that CubeCL derives, and the only traits of theirs that a user's kernel can notice.
CUBECL_TYPES = ("Expand", "Launch", "CompilationArg")
CUBECL_TYPES_TRAITS = {"std::clone::Clone", "std::marker::Copy"}
MACRO_RULE = re.compile(r"^    (\S.*?) => \{ \.\.\. \}", re.DOTALL | re.MULTILINE)


class Listing:
    def __init__(self, rustdoc: Rustdoc, names: Names, facade: Crate) -> None:
        self.rustdoc, self.names, self.facade = rustdoc, names, facade
        #: All that has a public path, or is named by a line.
        self.reached: set[Item | Foreign] = set()

    def lines(self) -> set[str]:
        lines: set[str] = set()
        for path, target in public_paths(self.rustdoc, self.facade):
            self.reached.add(target)
            lines.update(self.export(path, target))
        # A member or an impl can name further types, which have members and impls in turn.
        done: set[Item | Foreign] = set()
        listed_impls: set[Item] = set()
        while new := self.reached - done:
            done |= new
            for target in new:
                if isinstance(target, Foreign):
                    lines.update([f"dependency {target.dependency}"] if target.dependency else [])
                elif target.kind in TYPE_KINDS and not target.is_hidden:
                    lines.update(
                        self.trait(target) if target.kind == "trait" else self.type(target)
                    )
            for crate in {self.facade} | {it.crate for it in done if isinstance(it, Item)}:
                for impl in crate.trait_impls - listed_impls:
                    if found := list(self.trait_impl(impl)):
                        listed_impls.add(impl)
                        lines.update(found)
        self.expect_distinct_names()
        return lines

    def expect_distinct_names(self) -> None:
        """Two types of one name would each hide what the other loses."""
        seen: dict[str, Item] = {}
        for item in self.reached:
            if isinstance(item, Item) and item.kind in TYPE_KINDS:
                other = seen.setdefault(self.names.name(item), item)
                if other.definition != item.definition:
                    both = " and ".join("::".join(it.definition) for it in (item, other))
                    raise Refusal(f"public signatures use {both}; export or rename one of them")

    def scope(self, item: Item) -> Scope:
        return Scope(self.rustdoc, self.names.name, item.crate, self.reached)

    def is_derived_by_cubecl(self, item: Item) -> bool:
        *module, name = item.definition
        origins = {(*module, name.removesuffix(it)) for it in CUBECL_TYPES if name.endswith(it)}
        return not self.names.is_nameable(item) and any(
            (kind, *origin) in item.crate.by_path for origin in origins for kind in TYPE_KINDS
        )

    def export(self, path: str, item: Item | Foreign) -> Iterator[str]:
        if isinstance(item, Foreign):
            yield f"use {path} = {item.path}"
        elif item.kind in TYPE_KINDS:
            name = self.names.name(item)
            yield self.declaration(item, path) if path == name else f"use {path} = {name}"
        elif item.kind == "module":
            yield f"mod {path}"
        elif item.kind == "variant":
            yield f"use {path} = variant {item.name}"
        elif item.kind == "type_alias":
            scope = self.scope(item)
            generics = scope.declare_with_defaults(item.inner["generics"]["params"])
            yield f"type {path}{generics} = {scope.type(item.inner['type'])}"
        elif item.kind == "macro":
            for pattern in MACRO_RULE.findall(item.inner):
                yield f"macro {path}!" + " ".join(re.sub(r"\$\w+ ?:", "$_:", pattern).split())
        else:
            yield from self.value(item, path, self.scope(item), [])

    def value(self, item: Item, path: str, scope: Scope, bounds: list[str]) -> Iterator[str]:
        if item.kind == "function":
            yield scope.function(item.inner, path, bounds)
            if item.inner["header"]["is_const"]:
                yield f"const fn {path}"
        elif item.kind in ("constant", "assoc_const"):
            yield f"const {path}: {scope.type(item.inner['type'])}{where(bounds)}"
        elif item.kind == "static":
            mutable = "mut " if item.inner["is_mutable"] else ""
            yield f"static {mutable}{path}: {scope.type(item.inner['type'])}"
        elif item.kind == "assoc_type":
            scope, generics = scope.nested(), item.inner["generics"]
            path += angled(scope.declare(generics["params"]))
            own_bounds = f": {scope.bounds(item.inner['bounds'])}" if item.inner["bounds"] else ""
            value = f" = {scope.type(item.inner['type'])}" if item.inner["type"] else ""
            yield f"type {path}{own_bounds}{value}{where(scope.predicates(generics))}"
        else:
            raise Refusal(f"the API guard does not know the kind of item `{item.kind}`, of {path}")

    def declaration(self, item: Item, name: str) -> str:
        scope, generics = self.scope(item), item.inner["generics"]
        parameters = scope.declare_with_defaults(generics["params"])
        return f"{item.kind} {name}{parameters}{where(scope.predicates(generics))}"

    def type(self, item: Item) -> Iterator[str]:
        name, scope = self.names.name(item), self.scope(item)
        scope.names["Self"] = name + scope.declare_as_arguments(item.inner["generics"]["params"])
        if self.is_derived_by_cubecl(item):
            # Kernels read the fields of the twin, whose types tell which are compile-time values.
            if item.kind == "struct" and item.name.endswith("Expand"):
                yield from (it for it in self.fields(item, name, scope) if it.startswith("field"))
            return
        if name.startswith(UNNAMEABLE):
            yield self.declaration(item, name)
        for key, value in item.representation.items():
            yield f"repr({value if key in ('kind', 'int') else f'{key}({value})'}) {name}"
        yield from (self.variants if item.kind == "enum" else self.fields)(item, name, scope)
        for impl in item.children(item.inner["impls"]):
            if not impl.inner["trait"] and not impl.is_hidden:
                yield from self.inherent_impl(impl)

    def fields(self, item: Item, name: str, scope: Scope) -> Iterator[str]:
        shape, content = variant(item.inner.get("kind", {"plain": item.inner}))
        ids = content["fields"] if isinstance(content, dict) else content or []
        fields = list(item.children(ids))
        is_ordered = item.representation.get("kind") == "c"
        for position, field in enumerate(fields):
            if field.is_public:
                yield f"field {name}.{field.name}: {scope.type(field.inner)}"
                if is_ordered:
                    yield f"field {name}.{field.name} has position {position}"
        if item.is_exhaustive and all(it.is_public for it in fields):
            names = ", ".join(sorted(it.name for it in fields))
            body = "" if content is None else f"({names})" if shape == "tuple" else f" {{{names}}}"
            yield f"exhaustive {name}{body}"

    def variants(self, item: Item, name: str, scope: Scope) -> Iterator[str]:
        variants = list(item.children(item.inner["variants"]))
        can_cast = all(it.inner["kind"] == "plain" and it.is_exhaustive for it in variants)
        number = -1
        for it in variants:
            given = it.inner["discriminant"]
            number = int(given["value"]) if given else number + 1
            if it.is_public:
                yield f"variant {name}::{it.name}"
                yield from self.fields(it, f"{name}::{it.name}", scope)
                if can_cast:
                    yield f"discriminant {name}::{it.name} = {number}"
        if item.is_exhaustive and all(it.is_public for it in variants):
            yield f"exhaustive {name} {{{' | '.join(sorted(it.name for it in variants))}}}"

    def inherent_impl(self, impl: Item) -> Iterator[str]:
        scope, generics = self.scope(impl), impl.inner["generics"]
        scope.declare(generics["params"])
        owner = scope.names["Self"] = scope.type(impl.inner["for"])
        members = [it for it in impl.children(impl.inner["items"]) if it.is_public]
        documented = {it.name for it in members if not it.name.startswith("__expand")}
        bounds = scope.predicates(generics)
        for member in members:
            # A kernel's call of `f` becomes one of `__expand_f`.
            if member.name.removeprefix("__expand_") in documented:
                yield from self.value(member, f"{owner}::{member.name}", scope, bounds)

    def supertraits(self, trait: Item) -> Iterator[tuple[Json, Item | Foreign]]:
        for bound in trait.inner["bounds"]:
            if "trait_bound" in bound:
                yield bound, self.rustdoc.resolve(trait.crate, bound["trait_bound"]["trait"]["id"])

    def is_sealed(self, trait: Item | Foreign) -> bool:
        return isinstance(trait, Item) and (
            not self.names.is_nameable(trait)
            or any(self.is_sealed(parent) for _, parent in self.supertraits(trait))
        )

    def trait(self, item: Item) -> Iterator[str]:
        name, scope = self.names.name(item), self.scope(item)
        if name.startswith(UNNAMEABLE):
            yield self.declaration(item, name)
        name += scope.declare_as_arguments(item.inner["generics"]["params"])
        needs = ["it is unsafe"] if item.inner["is_unsafe"] else []
        for bound, parent in self.supertraits(item):
            if isinstance(parent, Foreign) or self.names.is_nameable(parent):
                yield f"supertrait {name}: {scope.bound(bound)}"
                needs.append(f"Self: {scope.bound(bound)}")
        needs += [f"Self: {scope.bound(it)}" for it in item.inner["bounds"] if "outlives" in it]
        for member in item.children(item.inner["items"]):
            if member.name.startswith("__expand"):
                continue
            default = {"function": "has_body", "assoc_const": "value", "assoc_type": "type"}
            if not member.inner[default[member.kind]]:
                needs.append(f"it has {member.name}")
            if member.is_public:
                lines = self.value(member, f"{name}::{member.name}", scope, [])
                yield from (f"trait item {line}" for line in lines)
        if item.inner["is_dyn_compatible"]:
            yield f"dyn {name}"
        if not self.is_sealed(item):
            yield f"can implement {name}{where(needs)}"

    def trait_impl(self, impl: Item) -> Iterator[str]:
        """Nothing, unless users can reach all of the trait, its arguments and the type."""
        if impl.is_hidden or impl.inner["is_negative"]:
            return
        # Most impls are those of private types, and this spares writing them out.
        if path := impl.inner["for"].get("resolved_path"):
            it = self.rustdoc.resolve(impl.crate, path["id"])
            if isinstance(it, Item) and it.kind in TYPE_KINDS and it not in self.reached:
                return
        in_header: set[Item | Foreign] = set()
        scope = Scope(self.rustdoc, self.names.name, impl.crate, in_header)
        generics = angled(scope.declare(impl.inner["generics"]["params"]))
        owner = scope.names["Self"] = scope.type(impl.inner["for"])
        trait = scope.path(impl.inner["trait"])
        own = [it for it in in_header if isinstance(it, Item)]
        if trait in UNSTABLE_TRAITS or any(it.is_hidden or it not in self.reached for it in own):
            return
        if trait not in CUBECL_TYPES_TRAITS and any(map(self.is_derived_by_cubecl, own)):
            return
        self.reached |= in_header
        scope.used = self.reached
        yield f"impl{generics} {trait} for {owner}{where(scope.predicates(impl.inner['generics']))}"
        for member in impl.children(impl.inner["items"]):
            if member.kind == "assoc_type" and not member.is_hidden:
                yield from self.value(member, f"<{owner} as {trait}>::{member.name}", scope, [])
