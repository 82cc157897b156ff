from dataclasses import replace
from pathlib import Path
import time
from cbl.paper.figures import frontier as f
from cbl.paper.figures.frontier import *
if __name__=="__main__":
    f.contestants=lambda s: iter([("sampling", SocialSampling())])
    size=preset_of("standard"); sch=Scheduler(store="scratch_tmp/runs.sqlite",progress=False)
    size=replace(size,runs=size.frontier_runs,side_runs=size.frontier_runs,tuning_runs=2)
    for gap in (None,GAP):
        for kind in SIX_TOPOLOGIES[::-1]:
            out=Path(f"scratch_tmp/{gap}-{kind}.csv")
            if out.exists(): continue
            t=time.time(); r=f._runs(Setting(kind,100,400,gap),size,sch)[f._COLUMNS]; r.to_csv(out,index=False)
            print(gap,kind,round(time.time()-t),r.gamma.iloc[0],r.outcome.value_counts().to_dict(),r.rounds.median(),flush=True)
