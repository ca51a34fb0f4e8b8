"""Writes the types and signatures of rustdoc's JSON as Rust, without the names of parameters."""

from collections.abc import Callable, Iterable
from typing import Any

Json = dict[str, Any]


def variant_of(value: Json | str) -> tuple[str, Any]:
    """The name and the content of one of rustdoc's enums."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def enclosed(start: str, parts: Iterable[str], end: str = "") -> str:
    text = ", ".join(parts)
    return f"{start}{text}{end}" if text else ""


class Printer:
    def __init__(self, name_of: Callable[[int], str]) -> None:
        self.name_of = name_of

    def path(self, path: Json) -> str:
        return self.name_of(path["id"]) + self.arguments(path["args"])

    def arguments(self, arguments: Json | None) -> str:
        if arguments is None:
            return ""
        kind, it = variant_of(arguments)
        if kind == "parenthesized":
            return self.call(it["inputs"], it["output"])
        parts = [self.argument(argument) for argument in it["args"]]
        for constraint in it["constraints"]:
            kind, value = variant_of(constraint["binding"])
            rest = f" = {self.argument(value)}" if kind == "equality" else f": {self.bounds(value)}"
            parts.append(constraint["name"] + rest)
        return enclosed("<", parts, ">")

    def argument(self, argument: Json) -> str:
        kind, it = variant_of(argument)
        return self.type(it) if kind == "type" else str(it if kind == "lifetime" else it["expr"])

    def call(self, inputs: Iterable[Json], output: Json | None) -> str:
        return f"({', '.join(map(self.type, inputs))})" + (f" -> {self.type(output)}" if output else "")

    def bounds(self, bounds: list[Json]) -> str:
        def text(bound: Json) -> str:
            kind, it = variant_of(bound)
            if kind == "trait_bound":
                return ("?" if it["modifier"] == "maybe" else "") + self.path(it["trait"])
            return str(it) if kind == "outlives" else f"use<{', '.join(variant_of(name)[1] for name in it)}>"

        return " + ".join(sorted(map(text, bounds)))

    def type(self, value: Json) -> str:
        kind, it = variant_of(value)
        match kind:
            case "resolved_path":
                return self.path(it)
            case "generic" | "primitive":
                return str(it)
            case "tuple":
                return f"({', '.join(map(self.type, it))})"
            case "slice":
                return f"[{self.type(it)}]"
            case "array":
                return f"[{self.type(it['type'])}; {it['len']}]"
            case "borrowed_ref":
                lifetime = f"{it['lifetime']} " if it["lifetime"] else ""
                return f"&{lifetime}{'mut ' * it['is_mutable']}{self.type(it['type'])}"
            case "impl_trait":
                return f"impl {self.bounds(it)}"
            case "dyn_trait":
                traits = sorted(self.path(bound["trait"]) for bound in it["traits"])
                return "dyn " + " + ".join(filter(None, [*traits, it["lifetime"]]))
            case "function_pointer":
                return "fn" + self.call((type_ for _, type_ in it["sig"]["inputs"]), it["sig"]["output"])
            case "qualified_path":
                return f"{self.type(it['self_type'])}::{it['name']}{self.arguments(it['args'])}"
        raise ValueError(f"cannot print a type of the kind {kind}")

    def generics(self, generics: Json) -> tuple[str, str]:
        """The parameters, and a `where` clause with all their bounds, wherever the source has those."""
        parameters, clauses = [], []
        for parameter in generics["params"]:
            name, (kind, it) = parameter["name"], variant_of(parameter["kind"])
            if kind != "type":
                parameters.append(name)
            elif not it["is_synthetic"]:
                parameters.append(name + (f" = {self.type(it['default'])}" if it["default"] else ""))
                clauses += [f"{name}: {self.bounds([bound])}" for bound in it["bounds"]]
        for kind, it in map(variant_of, generics["where_predicates"]):
            if kind == "bound_predicate":
                clauses += [f"{self.type(it['type'])}: {self.bounds([bound])}" for bound in it["bounds"]]
            else:
                clauses += [f"{it['lifetime']}: {outlived}" for outlived in it["outlives"]]
        return enclosed("<", parameters, ">"), enclosed(" where ", sorted(set(clauses)))

    def function(self, function: Json) -> str:
        (parameters, where), signature = self.generics(function["generics"]), function["sig"]
        call = self.call((type_ for _, type_ in signature["inputs"]), signature["output"])
        qualities = [word for word in ("async", "unsafe") if function["header"][f"is_{word}"]]
        return parameters + call + where + enclosed(" [", qualities, "]")
