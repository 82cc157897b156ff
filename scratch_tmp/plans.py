import json,sys,os
from pathlib import Path
from threadpoolctl import threadpool_limits
from benchmarks import predictions as p
d=Path("scratch_tmp/plans"); d.mkdir(exist_ok=True)
with threadpool_limits(1):
    for s in p.MORE:
        f=d/f"{s}.json"
        if not f.exists(): f.write_text(json.dumps(p.planned(s),default=float))
p.planned=lambda s: json.loads((d/f"{s}.json").read_text())
p.plans()
