"""Types and signatures as text that stays the same when nothing changes for a user.

Types have their public paths, and aliases and `Self` are replaced by what they stand for.
Parameters have no names, generic ones are numbered, and all bounds are sorted after `where`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from rustdoc import Crate, Foreign, Item, Rustdoc, variant
from workspace import Json, Refusal


def angled(parts: Iterable[str]) -> str:
    text = ", ".join(parts)
    return f"<{text}>" if text else ""


def where(bounds: Iterable[str]) -> str:
    text = " and ".join(sorted(set(bounds)))
    return f" where {text}" if text else ""


@dataclass
class Scope:
    """Writes the types of one crate, given the generic parameters that are in scope."""

    rustdoc: Rustdoc
    path_of: Callable[[Item], str]
    crate: Crate
    #: Collects the types and traits that are written.
    used: set[Item | Foreign]
    #: What is written for `Self` and for each generic parameter.
    names: dict[str, str] = field(default_factory=dict)

    def nested(self) -> "Scope":
        return replace(self, names=dict(self.names))

    def name(self, parameter: str) -> str:
        return self.names.get(parameter, parameter)

    def declare(self, parameters: Json) -> list[str]:
        """Brings generic parameters into scope, and writes them without bounds or defaults."""
        declared = []
        for parameter in parameters:
            kind, content = variant(parameter["kind"])
            if content.get("is_synthetic") or parameter["name"] == "'_":
                continue
            letter = "'l" if kind == "lifetime" else "T"
            number = 1 + sum(it[0] == letter[0] for key, it in self.names.items() if key != "Self")
            name = self.names[parameter["name"]] = f"{letter}{number}"
            is_const = kind == "const"
            declared.append(f"const {name}: {self.type(content['type'])}" if is_const else name)
        return declared

    def declare_with_defaults(self, parameters: Json) -> str:
        pairs = zip(self.declare(parameters), map(self.default, parameters), strict=True)
        return angled(f"{name} = {default}" if default else name for name, default in pairs)

    def declare_as_arguments(self, parameters: Json) -> str:
        self.declare(parameters)
        return angled(self.name(it["name"]) for it in parameters)

    def default(self, parameter: Json) -> str | None:
        kind, content = variant(parameter["kind"])
        default = content.get("default")
        return self.type(default) if default and kind == "type" else default

    def predicates(self, generics: Json) -> list[str]:
        """One `T: Bound` for each bound, whether it is written inline or after `where`."""
        found = []
        for parameter in generics["params"]:
            content = variant(parameter["kind"])[1]
            if not content.get("is_synthetic"):
                bounds = [self.bound(it) for it in content.get("bounds", [])]
                bounds += map(self.name, content.get("outlives", []))
                found += [f"{self.name(parameter['name'])}: {it}" for it in bounds]
        for kind, it in map(variant, generics["where_predicates"]):
            if kind == "bound_predicate":
                scope = self.nested()
                subject = scope.binder(it["generic_params"]) + scope.type(it["type"])
                found += [f"{subject}: {scope.bound(bound)}" for bound in it["bounds"]]
            elif kind == "lifetime_predicate":
                found += [f"{self.name(it['lifetime'])}: {self.name(b)}" for b in it["outlives"]]
            else:
                found.append(f"{self.type(it['lhs'])} == {self.argument(it['rhs'])}")
        return found

    def binder(self, parameters: Json) -> str:
        return f"for{angled(self.declare(parameters))} " if parameters else ""

    def bound(self, bound: Json) -> str:
        kind, it = variant(bound)
        if kind == "outlives":
            return self.name(it)
        if kind == "use":
            return f"use<{', '.join(sorted(self.name(variant(name)[1]) for name in it))}>"
        scope, mark = self.nested(), "?" if it.get("modifier") == "maybe" else ""
        return scope.binder(it["generic_params"]) + mark + scope.path(it["trait"])

    def bounds(self, bounds: Json) -> str:
        return " + ".join(sorted(map(self.bound, bounds)))

    def argument(self, argument: Json) -> str:
        kind, it = variant(argument)
        if kind == "type":
            return self.type(it)
        return self.name(it if kind == "lifetime" else it["value"] or it["expr"]) if it else "_"

    def arguments(self, arguments: Json) -> str:
        kind, it = variant(arguments or "none")
        if kind == "parenthesized":
            return self.call(map(self.type, it["inputs"]), it["output"])
        if kind != "angle_bracketed":
            return ""
        constraints = []
        for constraint in it["constraints"]:
            kind, binding = variant(constraint["binding"])
            is_equality = kind == "equality"
            text = f" = {self.argument(binding)}" if is_equality else f": {self.bounds(binding)}"
            constraints.append(constraint["name"] + self.arguments(constraint["args"]) + text)
        return angled([*map(self.argument, it["args"]), *sorted(constraints)])

    def call(self, inputs: Iterable[str], output: Json) -> str:
        result = self.type(output) if output else "()"
        return f"({', '.join(inputs)})" + ("" if result == "()" else f" -> {result}")

    def path(self, path: Json) -> str:
        target = self.rustdoc.resolve(self.crate, path["id"])
        if isinstance(target, Item) and target.kind == "type_alias":
            return self.expand_alias(target, path["args"])
        self.used.add(target)
        name = target.path if isinstance(target, Foreign) else self.path_of(target)
        return name + self.arguments(path["args"])

    def expand_alias(self, alias: Item, arguments: Json) -> str:
        given = map(self.argument, arguments["angle_bracketed"]["args"] if arguments else [])
        scope = replace(self, crate=alias.crate, names={})
        for parameter in alias.inner["generics"]["params"]:
            scope.names[parameter["name"]] = next(given, None) or scope.default(parameter) or "'_"
        return scope.type(alias.inner["type"])

    def type(self, type: Json) -> str:
        kind, it = variant(type)
        match kind:
            case "resolved_path":
                return self.path(it)
            case "generic":
                return self.name(it)
            case "primitive":
                return it
            case "tuple":
                return f"({', '.join(map(self.type, it))}{',' if len(it) == 1 else ''})"
            case "slice":
                return f"[{self.type(it)}]"
            case "array":
                return f"[{self.type(it['type'])}; {self.name(it['len'])}]"
            case "raw_pointer":
                return f"*{'mut' if it['is_mutable'] else 'const'} {self.type(it['type'])}"
            case "borrowed_ref":
                lifetime = self.name(it["lifetime"] or "'_")
                start = "&" if lifetime == "'_" else f"&{lifetime} "
                return start + ("mut " if it["is_mutable"] else "") + self.type(it["type"])
            case "impl_trait":
                return f"impl {self.bounds(it)}"
            case "dyn_trait":
                bounds = [{"trait_bound": trait} for trait in it["traits"]]
                bounds += [{"outlives": it["lifetime"]}] if it["lifetime"] else []
                return f"dyn {self.bounds(bounds)}"
            case "function_pointer":
                scope = self.nested()
                start = scope.binder(it["generic_params"]) + qualifiers(it["header"])
                inputs = (scope.type(type) for _, type in it["sig"]["inputs"])
                return f"{start}fn{scope.call(inputs, it['sig']['output'])}"
            case "qualified_path":
                # The trait is left out, since rustdoc has it only for some ways to write this.
                return f"{self.type(it['self_type'])}::{it['name']}{self.arguments(it['args'])}"
        raise Refusal(f"the API guard does not know the kind of type `{kind}`")

    def function(self, function: Json, path: str, outer_bounds: list[str]) -> str:
        scope = self.nested()
        generics = angled(scope.declare(function["generics"]["params"]))
        inputs = (
            receiver(scope, type) if name == "self" else scope.type(type)
            for name, type in function["sig"]["inputs"]
        )
        call = scope.call(inputs, function["sig"]["output"])
        bounds = where(outer_bounds + scope.predicates(function["generics"]))
        return f"{qualifiers(function['header'])}fn {path}{generics}{call}{bounds}"


def receiver(scope: Scope, type: Json) -> str:
    text, own = scope.type(type), scope.name("Self")
    return text.removesuffix(own) + "self" if text.endswith(own) else f"self: {text}"


def qualifiers(header: Json) -> str:
    abi = variant(header["abi"])[0]
    words = {"unsafe ": header["is_unsafe"], "async ": header["is_async"]}
    words[f'extern "{abi}" '] = abi != "Rust"
    return "".join(word for word, present in words.items() if present)
