"""A sweep, written as a TOML file."""

import itertools
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from cbl import compress
from cbl.network import Network
from cbl.options import (
    CHANGES,
    LOSS,
    NETWORK_FILE,
    PROBLEM_FILE,
    RANDOM_PROBLEM,
    RECORDING,
    RULE,
    RUN,
    SCHEDULE,
    among,
    check_links,
    default_rule,
)
from cbl.problem import Problem, read_observations
from cbl.rules import Rule
from cbl.rules.names import named, options_of
from cbl.simulate import Stop
from cbl.study.sweeping import MOST_RUNS

type Axis[T] = Annotated[
    list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v]), Field(min_length=1)
]
_whole = BeforeValidator(lambda v: int(v) if isinstance(v, float) and v.is_integer() else v)
Whole = Annotated[int, _whole]
Count = Annotated[Whole, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
_RANDOM = [*RANDOM_PROBLEM, "problem_seed"]
_MOST_BYTES = 10**6


class _Sweep(BaseModel):
    """The keys that only a sweep has. An axis is one value or a list."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    version: Literal[1] = 1
    network: Axis[str] = []
    rule: Axis[str] = []
    problem_seed: Axis[Natural] = [0]
    tune: bool | Literal["paper", "fine"] = False
    tuning_runs: Count = 1
    runs: Annotated[Count, Field(le=MOST_RUNS)] = 1
    seeds: Annotated[list[Natural], Field(min_length=1)] | None = None


def _field(name: str, kind: Any) -> Any:
    kind = Whole if kind is int else kind
    return Axis[kind] if name in RANDOM_PROBLEM | RULE | LOSS else kind, None


_SHARED = NETWORK_FILE | SCHEDULE | LOSS | PROBLEM_FILE | RECORDING | RANDOM_PROBLEM | RULE | RUN
_SHARED |= CHANGES
Spec = create_model(
    "Spec", __base__=_Sweep, **{name: _field(name, kind) for name, (kind, _) in _SHARED.items()}
)


def read_spec(path: str | Path) -> tuple[dict[str, Any], list[Path]]:
    """The keywords for `cbl.sweep`, and the files that they were read from."""
    path = Path(path)
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"a spec may have at most {_MOST_BYTES:,} bytes")
        spec = Spec.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        given = spec.model_dump(exclude_unset=True)
        files = [
            *spec.network,
            *given.get("schedule", ()),
            *among(["problem", "observations"], given).values(),
        ]
        return _keywords(spec, given, path.parent), [path, *(path.parent / f for f in files)]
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
    wanted = dict.fromkeys(f["msg"].removeprefix("Input ") for f in faults if f["loc"][0] == key)
    return f"{key}: {first['input']!r} {', or '.join(wanted)}"


def _keywords(spec: _Sweep, given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Paths are relative to the folder."""
    for one, others in {"problem": _RANDOM, "seeds": ["runs"], "tune": ["gamma"]}.items():
        if one in given and (clash := given.keys() & others):
            raise ValueError(f"{one} and {min(clash)} exclude each other")
    if "observations" in given and "problem" not in given:
        raise ValueError("observations needs problem, the file of likelihoods")
    keywords = among([*_RANDOM, "tune", "tuning_runs", *CHANGES, *RUN], given)
    Stop.split(keywords)  # so that a mistake is laid at this file
    networks = _networks(given, folder)
    if "problem" in given:
        how = among(["rescale", "encoding"], given)
        problem = _under("problem", Problem.read, folder / given["problem"], **how)
        keywords["problem"] = problem = problem.without(networks[0].dropped)
        if "observations" in given:
            how = among(["empty_rows", "encoding"], given) | {"agents": networks[0].names}
            keywords["observations"] = read_observations(
                folder / given["observations"], problem, **how
            )
    return keywords | {
        "network": networks,
        "rule": _rules(spec.rule or [default_rule(given)], among(RULE, given)),
        "seeds": spec.seeds or range(spec.runs),
    }


def _networks(given: dict[str, Any], folder: Path) -> list[Network]:
    """Each network, under every combination of the options of loss."""
    check_links(given)
    if "schedule" in given:
        texts = [_located(name, folder) for name in given["schedule"]]
        how = among([*NETWORK_FILE, "hold"], given)
        networks = [_under("schedule", Network.schedule, texts, **how)]
    elif "network" in given:
        networks = [_under("network", _network, given, folder, name) for name in given["network"]]
    else:
        raise ValueError('network is missing; for example, network = "torus:100"')
    if "loss" not in given:
        return networks
    losses = _combinations(among(LOSS, given))
    # With a loss of 0, every burst gives the same network.
    return list(dict.fromkeys(each.lossy(**how) for each in networks for how in losses))


def _network(given: dict[str, Any], folder: Path, name: str) -> Network:
    how = among(NETWORK_FILE, given) if (folder / name).is_file() else {}
    return Network.parse(_located(name, folder), **how)


def _located(name: str, folder: Path) -> str:
    is_label = not (folder / name).is_file() and (":" in name or not Path(name).suffix)
    return name if is_label else str(folder / name)


def _combinations(axes: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _rules(names: list[str], axes: dict[str, Any]) -> list[Rule]:
    """Each rule, in every combination of the options that it takes."""
    takes = {name: _under("rule", options_of, name) & axes.keys() for name in names}
    if unused := axes.keys() - set().union(*takes.values()):
        raise ValueError(f"{min(unused)}: none of the rules {', '.join(takes)} takes it")
    for label in axes.get("compress", []):
        _under("compress", compress.parse, label)
    return [
        _under("rule", named, name, **options)
        for name, taken in takes.items()
        for options in _combinations({key: axes[key] for key in axes if key in taken})
    ]


def _under(key: str, function: Any, *arguments: Any, **options: Any) -> Any:
    """Call the function, and lay any mistake at this key."""
    try:
        return function(*arguments, **options)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None
