"""Lists what a public crate promises, a line for each promise, so that an addition leaves every old line in place.

Re-exports are followed into the workspace's other crates, and an item is called by its public name. Moving it from one
crate to another therefore changes no line.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from json import loads
from pathlib import Path

from signatures import Json, Printer, enclosed, variant_of

FORMAT_VERSION = 57
STANDARD_CRATES = ("std", "core", "alloc")
# Programs cannot name these on stable Rust.
UNSTABLE_TRAITS = ("Freeze", "UnsafeUnpin", "StructuralPartialEq", "TrivialClone")
# Stands for a private type in an impl, which no program can use.
PRIVATE = "{private}"


@dataclass(frozen=True)
class Item:
    crate: str
    id: int


class Workspace:
    def __init__(self, files: Iterable[Path], public_crates: list[str], released_names: set[str]) -> None:
        self.crates: dict[str, Json] = {file.stem: loads(file.read_text()) for file in files}
        self.definitions: dict[tuple[str, ...], Item] = {}
        for name, crate in self.crates.items():
            if crate["format_version"] != FORMAT_VERSION:
                raise ValueError(f"rustdoc wrote format {crate['format_version']}; this reads {FORMAT_VERSION}")
            for id_, summary in crate["paths"].items():
                if summary["crate_id"] == 0 and id_ in crate["index"]:
                    self.definitions[summary["kind"], *summary["path"]] = Item(name, int(id_))
        self.released_names = released_names
        self.names: dict[Item, list[str]] = defaultdict(list)
        self.exports = {
            crate: list(self.exports_of(Item(crate, self.crates[crate]["root"]), crate)) for crate in public_crates
        }
        for exports in self.exports.values():
            for name, item in exports:
                self.names[item].append(name)

    def json(self, item: Item) -> Json:
        found: Json = self.crates[item.crate]["index"][str(item.id)]
        return found

    def path(self, item: Item) -> list[str]:
        return list(self.crates[item.crate]["paths"][str(item.id)]["path"])

    def definition(self, item: Item) -> Item:
        """The same item in the crate that defines it, if that is one of the workspace's."""
        summary = self.crates[item.crate]["paths"].get(str(item.id))
        return self.definitions.get((summary["kind"], *summary["path"]), item) if summary else item

    def is_ours(self, item: Item) -> bool:
        return str(item.id) in self.crates[item.crate]["index"] and self.json(item)["crate_id"] == 0

    def exports_of(self, module: Item, prefix: str) -> Iterator[tuple[str, Item]]:
        for id_ in self.json(module)["inner"]["module"]["items"]:
            item = Item(module.crate, id_)
            name, use = self.json(item)["name"], self.json(item)["inner"].get("use")
            if use:
                if str(use["id"]) not in self.crates[module.crate]["paths"]:
                    continue  # rustdoc leaves out what a hidden module defines.
                name, item = use["name"], self.definition(Item(module.crate, use["id"]))
                if use["is_glob"]:
                    yield from self.exports_of(item, prefix)
                    continue
            yield f"{prefix}::{name}", item
            if self.is_ours(item) and "module" in self.json(item)["inner"]:
                yield from self.exports_of(item, f"{prefix}::{name}")

    def name(self, item: Item) -> str:
        if item in self.names:
            return min(self.names[item], key=lambda name: (name not in self.released_names, name))
        path = self.path(item)
        if path[0] in STANDARD_CRATES:
            return "::".join(path[1:2] * (path[-1] in ("Error", "Result", "Write") and path[1] != "result") + path[-1:])
        return f"{'internal' if path[0] in self.crates else path[0]}::{path[-1]}"


class Promises:
    """The promises of one public crate, and the types in them that it does not export."""

    def __init__(self, workspace: Workspace, crate: str) -> None:
        self.workspace = workspace
        self.mentioned: set[Item] = set()
        exports = workspace.exports[crate]
        self.lines = {line for name, item in exports for line in self.of_item(name, item) if PRIVATE not in line}
        foreign = self.mentioned - {item for _, item in exports if workspace.is_ours(item)}
        paths = map(workspace.path, foreign)
        self.foreign_types = {f"{path[0]}::{path[-1]}" for path in paths if path[0] not in STANDARD_CRATES}

    def printer(self, crate: str) -> Printer:
        def name_of(id_: int) -> str:
            if str(id_) not in self.workspace.crates[crate]["paths"]:
                return PRIVATE
            item = self.workspace.definition(Item(crate, id_))
            if self.workspace.is_ours(item) and item not in self.workspace.names:
                # Programs see through an internal alias.
                if alias := self.workspace.json(item)["inner"].get("type_alias"):
                    return self.printer(item.crate).type(alias["type"])
            self.mentioned.add(item)
            return self.workspace.name(item)

        return Printer(name_of)

    def members(self, owner: Item, ids: Iterable[int]) -> Iterator[tuple[Item, Json]]:
        return ((Item(owner.crate, id_), self.workspace.json(Item(owner.crate, id_))) for id_ in ids)

    def of_item(self, name: str, item: Item) -> Iterator[str]:
        if not self.workspace.is_ours(item):
            self.mentioned.add(item)
            path = self.workspace.path(item)
            if path[0] in self.workspace.crates:
                raise ValueError(f"{name} is a re-export of {'::'.join(path)}, which rustdoc did not describe")
            yield f"{name} use {path[0]}::{path[-1]}"
            return
        found, printer = self.workspace.json(item), self.printer(item.crate)
        kind, it = variant_of(found["inner"])
        match kind:
            case "module" | "macro":
                yield f"{name} {kind}"
            case "function":
                yield f"{name} fn{printer.function(it)}"
                if it["header"]["is_const"]:
                    yield f"{name} is const"
            case "constant" | "static" | "assoc_const":
                yield f"{name} const {printer.type(it['type'])}"
            case "struct_field":
                yield f"{name} field {printer.type(it)}"
            case "type_alias" | "assoc_type":
                bounds = enclosed(": ", filter(None, [printer.bounds(it.get("bounds", []))]))
                value = f" = {printer.type(it['type'])}" if it["type"] else ""
                yield f"{name} type{''.join(printer.generics(it['generics']))}{bounds}{value}"
            case "variant":
                yield f"{name} variant"
                yield from self.of_fields(name, item, it["kind"])
            case "struct":
                yield f"{name} struct{''.join(printer.generics(it['generics']))}"
                yield from self.of_fields(name, item, it["kind"])
                yield from self.of_impls(name, item, it["impls"])
            case "enum":
                yield f"{name} enum{''.join(printer.generics(it['generics']))}"
                variants = list(self.members(item, it["variants"]))
                if not it["has_stripped_variants"] and "non_exhaustive" not in found["attrs"]:
                    yield f"{name} has only the variants {', '.join(sorted(json['name'] for _, json in variants))}"
                for variant, json in variants:
                    yield from self.of_item(f"{name}::{json['name']}", variant)
                yield from self.of_impls(name, item, it["impls"])
            case "trait":
                yield from self.of_trait(name, item, it)
            case _:
                raise ValueError(f"cannot describe {name}, of the kind {kind}")

    def of_fields(self, name: str, owner: Item, shape: Json | str) -> Iterator[str]:
        kind, it = variant_of(shape)
        ids = [] if it is None else it if kind == "tuple" else it["fields"] + [None] * it["has_stripped_fields"]
        fields = list(self.members(owner, (id_ for id_ in ids if id_ is not None)))
        if None not in ids and "non_exhaustive" not in self.workspace.json(owner)["attrs"]:
            names = ", ".join(sorted(json["name"] for _, json in fields))
            yield f"{name} has no fields" if it is None else f"{name} has only the fields {names}"
        for field, json in fields:
            yield from self.of_item(f"{name}.{json['name']}", field)

    def of_impls(self, name: str, owner: Item, ids: list[int]) -> Iterator[str]:
        printer = self.printer(owner.crate)
        for _, found in self.members(owner, ids):
            it = found["inner"]["impl"]
            if it["trait"] is None:
                for member, json in self.members(owner, it["items"]):
                    yield from self.of_item(f"{name}::{json['name']}", member)
            elif not (it["blanket_impl"] or it["is_negative"] or it["trait"]["path"].endswith(UNSTABLE_TRAITS)):
                yield from self.of_trait_impl(name, owner, printer, it)

    def of_trait_impl(self, name: str, owner: Item, printer: Printer, it: Json) -> Iterator[str]:
        # `impl<'a> Trait for Type<'a>` and `impl Trait for Type<'_>` promise the same.
        parameters_of_types = [p for p in it["generics"]["params"] if "lifetime" not in p["kind"]]
        parameters, where = printer.generics(it["generics"] | {"params": parameters_of_types})
        trait, subject = printer.path(it["trait"]), printer.type(it["for"])
        is_owner = re.sub(r"<'(?!static)\w+>$", "", subject) == self.workspace.name(owner)
        subject = "" if is_owner else f" for {subject}"
        types = [(json["name"], json["inner"].get("assoc_type")) for _, json in self.members(owner, it["items"])]
        values = enclosed(" {", sorted(f"{key} = {printer.type(value['type'])}" for key, value in types if value), "}")
        yield f"{name} impl{parameters} {trait}{subject}{where}{values}"

    def of_trait(self, name: str, item: Item, it: Json) -> Iterator[str]:
        printer, required = self.printer(item.crate), []
        for member, json in self.members(item, it["items"]):
            yield from self.of_item(f"{name}::{json['name']}", member)
            kind, inner = variant_of(json["inner"])
            if not inner[{"function": "has_body", "assoc_type": "type", "assoc_const": "value"}[kind]]:
                required.append(json["name"])
        supertraits = enclosed(": ", filter(None, [printer.bounds(it["bounds"])]))
        yield f"{name} trait{''.join(printer.generics(it['generics']))}{supertraits}"
        yield f"{name} requires only {', '.join(sorted(required)) or 'its bounds'}"
        if it["is_dyn_compatible"]:
            yield f"{name} is dyn compatible"
        for _, found in self.members(item, it["implementations"]):
            if not found["inner"]["impl"]["blanket_impl"]:
                yield from self.of_trait_impl(name, item, printer, found["inner"]["impl"])
