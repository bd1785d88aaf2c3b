"""The wording, excluded names and caps of each question type: rules.json, with whatever a user's file replaces."""

import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import msgspec

from trigpoint.benchmarks.revsi.builder.records import checked, read_mapping, require_text
from trigpoint.core.problems import ProblemLog, quoted, refusal, suggest

_FIX = "Start from metadata/question_rules.json of an earlier build, and keep only what you change."
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
# The options follow the question in every prompt, so a template need not list them.
_OPTIONAL = {"options"}


class TypeRules(msgspec.Struct, forbid_unknown_fields=True):
    templates: Annotated[list[str], msgspec.Meta(min_length=1)]
    cap: Annotated[int, msgspec.Meta(ge=0, le=1000)]
    exclude: list[str] = []


class QuestionRules(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    thin: bool
    exclude: list[str]
    counted_alone: list[str]
    types: dict[str, TypeRules]


def built_in_rules() -> QuestionRules:
    return msgspec.json.decode(files(__package__).joinpath("rules.json").read_bytes(), type=QuestionRules)


def read_rules(path: Path, log: ProblemLog) -> QuestionRules:
    default, given = built_in_rules(), read_mapping(path, _FIX)
    if given.get("version", default.version) != default.version:
        message = f"these rules have version {quoted(given['version'])}, and this Trigpoint reads {default.version}"
        raise refusal("newer-schema", path, message, "If a later release wrote them, upgrade Trigpoint.")
    changes = checked(given.get("types", {}), dict[str, dict[str, object]], f"{path}, types", _FIX)
    rules = checked(msgspec.to_builtins(default) | given | {"types": {}}, QuestionRules, path, _FIX)
    rules.types = dict(default.types)
    for kind, change in changes.items():
        where = f"{path}, type {quoted(kind)}"
        with log.collecting():
            if kind not in default.types:
                raise refusal("bad-rules", where, "no such questions are generated", suggest(kind, list(default.types)))
            rules.types[kind] = checked(msgspec.to_builtins(default.types[kind]) | change, TypeRules, where, _FIX)
            for template in rules.types[kind].templates:
                _check_template(require_text(template, "a template", where), default.types[kind].templates[0], where)
    return rules


def fill(template: str, words: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: words[found[1]], template)


def _check_template(template: str, model: str, where: str) -> None:
    allowed, used = set(_PLACEHOLDER.findall(model)), set(_PLACEHOLDER.findall(template))
    if wrong := sorted(used - allowed) or sorted(allowed - _OPTIONAL - used):
        message = f"the template {quoted(template)} {'has' if wrong[0] in used else 'lacks'} {{{wrong[0]}}}"
        listed = ", ".join(f"{{{name}}}" for name in sorted(allowed))
        raise refusal("bad-rules", where, message, f"This type's placeholders are: {listed or 'none'}.")
