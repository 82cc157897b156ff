"""cbl plan"""

from typing import Any

import typer

from cbl.cli.output import AsJson, print_json, print_table
from cbl.cli.setting import SETTING, setting_from, taking
from cbl.options import RULE, RUN, Option, among
lazy from cbl.analysis.plan import RUNS, Trial, plan

_PLAN = {
    "max_rounds": Option(int, "Find the fewest bits, within this many rounds."),
    "max_bits": Option(int, "Find the fewest rounds, within this many bits a link."),
    "until": Option(float, "The belief in any wrong hypothesis to reach. [default: 1e-8]"),
    "stay": RUN["stay"],
    "threads": RUN["threads"],
    "centre": RULE["centre"],
    "settle": Option(bool, "The step must also be stable in the silent rounds of --settle."),
}


@taking({name: SETTING[name] for name in SETTING if name not in (*RULE, "rule")} | _PLAN)
def command(given: dict[str, Any], as_json: AsJson = False) -> None:
    """Find the operator and the stable step that cost least, within a limit on rounds or bits."""
    found = plan(*setting_from(given), **among([*_PLAN, "seed"], given))
    rule, best = found.rule, Trial(found.rule, found.rounds, found.bits_per_link)
    options = f"--compress {rule.operator.label} --gamma {rule.gamma!r}"
    options += " --centre" if "centre" in given else ""
    gossip = {"batched": found.batched, "shortlist": found.shortlist}
    if as_json:
        others = {"tried": [each.as_dict() for each in found.tried]}
        costs = {name: each and each.as_dict() for name, each in gossip.items()}
        print_json(best.as_dict() | {"options": options} | others | costs)
        return
    rows = [("planned", best), *(("also tried", each) for each in found.tried if each != best)]
    rows += [("not in the paper", each) for each in gossip.values() if each]
    print_table(
        ["", "rule", "γ", "rounds", "bits per link"],
        [(kind, t.rule.label, t.rule.gamma, t.rounds, t.bits_per_link) for kind, t in rows],
    )
    for name in (name.title() for name, each in gossip.items() if not each):
        typer.echo(f"{name} gossip did not keep to the limit, at any period that was tried.")
    typer.echo(f"Each figure is the median of {RUNS} runs. To use the plan: {options}")
