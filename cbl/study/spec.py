"""A sweep, written as a TOML file."""

import itertools
import tomllib
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from cbl import compress
from cbl.network import Network
from cbl.problem import Problem, read_observations
from cbl.rules import Rule
from cbl.rules.names import named, options_of
from cbl.simulate import Stop
from cbl.study.sweeping import MOST_RUNS

T = TypeVar("T")
Axis = Annotated[
    list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v]), Field(min_length=1)
]
_whole = BeforeValidator(lambda v: int(v) if isinstance(v, float) and v.is_integer() else v)
Count = Annotated[int, Field(ge=1), _whole]
Natural = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(gt=0, le=1)]
_RULE_OPTIONS = ("compress", "gamma", "period", "centre", "normalise")
_RANDOM = ("family", "hypotheses", "signals", "gap", "problem_seed")
_READING = {"radius", "largest", "two_way", "format", "columns", "header", "sheet", "encoding"}
_MOST_BYTES = 10**6


class Spec(BaseModel):
    """An axis is one value or a list. Paths are relative to the file."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    version: Literal[1] = 1
    network: Axis[str]
    radius: Annotated[float, Field(gt=0)] | None = None
    largest: bool = False
    two_way: bool = False
    format: str | None = None
    columns: list[str | int] | None = None
    header: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    problem: str | None = None
    rescale: bool = False
    observations: str | None = None
    empty_rows: Literal["rounds", "skip"] | None = None
    family: Axis[Literal["close", "planted"]] = ["close"]
    hypotheses: Axis[Annotated[int, Field(ge=2)]] = [400]
    signals: Axis[Annotated[int, Field(ge=2)]] = [20]
    gap: Axis[Annotated[float, Field(gt=0)]] | None = None
    problem_seed: Axis[Natural] = [0]
    rule: Axis[str] = ["compressed"]
    compress: Axis[str] | None = None
    gamma: Axis[Share | Literal["paper", "repaired", "dagger"]] | None = None
    period: Axis[Count] | None = None
    centre: Axis[bool] | None = None
    normalise: Axis[bool] | None = None
    tune: bool | Literal["paper", "fine"] = False
    tuning_runs: Count = 1
    runs: Annotated[Count, Field(le=MOST_RUNS)] = 1
    seeds: Annotated[list[Natural], Field(min_length=1)] | None = None
    # `Stop` checks these, and has their defaults.
    until: float | None = None
    rounds: Count | None = None
    error: str | None = None
    stay: float | None = None
    max_rounds: Count | None = None
    settle: bool | int | None = None


def read_spec(path: str | Path) -> tuple[dict[str, Any], list[Path]]:
    """The keywords for `cbl.sweep`, and the files that they were read from."""
    path = Path(path)
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"a spec may have at most {_MOST_BYTES:,} bytes")
        spec = Spec.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        files = [*spec.network, spec.problem, spec.observations]
        return _keywords(spec, path.parent), [path, *(path.parent / f for f in files if f)]
    except ValidationError as error:
        raise ValueError(f"{path}: {_explained(error)}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path}: TOML must be saved as UTF-8") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _explained(error: ValidationError) -> str:
    """An unknown key comes first, since it is often a missing one misspelt."""
    faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    first, keys = faults[0], list(Spec.model_fields)
    key = str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        guess = "".join(
            f" (did you mean {near}?)" for near in get_close_matches(key.lower(), keys, 1)
        )
        return f"unknown key {key!r}{guess}; the keys are {', '.join(keys)}"
    if first["type"] == "missing":
        return f'{key} is missing; for example, {key} = "torus:100"'
    wanted = dict.fromkeys(f["msg"].removeprefix("Input ") for f in faults if f["loc"][0] == key)
    return f"{key}: {first['input']!r} {', or '.join(wanted)}"


def _keywords(spec: Spec, folder: Path) -> dict[str, Any]:
    given = spec.model_fields_set
    for one, others in {"problem": _RANDOM, "seeds": ["runs"], "tune": ["gamma"]}.items():
        if one in given and (clash := given.intersection(others)):
            raise ValueError(f"{one} and {min(clash)} exclude each other")
    if spec.observations and not spec.problem:
        raise ValueError("observations needs problem, the file of likelihoods")
    ends = given.intersection(key.name for key in fields(Stop))
    keywords = spec.model_dump(include={*_RANDOM, "tune", "tuning_runs", *ends})
    Stop(**{key: keywords[key] for key in ends})
    networks = [_under("network", _network, spec, folder, name) for name in spec.network]
    if spec.problem:
        how = spec.model_dump(include={"rescale", "encoding"})
        problem = _under("problem", Problem.read, folder / spec.problem, **how)
        keywords["problem"] = problem = problem.without(networks[0].dropped)
        if spec.observations:
            file, agents = folder / spec.observations, networks[0].names
            keywords["observations"] = read_observations(
                file, problem, agents=agents, empty_rows=spec.empty_rows, encoding=spec.encoding
            )
    return keywords | {
        "network": networks,
        "rule": _rules(spec),
        "seeds": spec.seeds or range(spec.runs),
    }


def _network(spec: Spec, folder: Path, name: str) -> Network:
    if (folder / name).is_file():
        return Network.parse(str(folder / name), **spec.model_dump(include=_READING))
    return Network.parse(name if ":" in name or not Path(name).suffix else str(folder / name))


def _rules(spec: Spec) -> list[Rule]:
    """Each rule, in every combination of the options that it takes."""
    axes = {key: getattr(spec, key) for key in _RULE_OPTIONS if getattr(spec, key)}
    takes = {name: _under("rule", options_of, name) & axes.keys() for name in spec.rule}
    if unused := axes.keys() - set().union(*takes.values()):
        raise ValueError(f"{min(unused)}: none of the rules {', '.join(takes)} takes it")
    for label in spec.compress or []:
        _under("compress", compress.parse, label)
    rules = []
    for name, taken in takes.items():
        keys = [key for key in axes if key in taken]
        for values in itertools.product(*(axes[key] for key in keys)):
            rules.append(_under("rule", named, name, **dict(zip(keys, values, strict=True))))
    return rules


def _under(key: str, function: Any, *arguments: Any, **options: Any) -> Any:
    """Call the function, and lay any mistake at this key."""
    try:
        return function(*arguments, **options)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None
