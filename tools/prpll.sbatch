#!/usr/bin/env bash
# Runs prpll under Slurm until its work is finished, over as many allocations as that takes. From the work folder:
#     sbatch --gpus=1 prpll.sbatch [FLAGS]
# See docs/service.md.
#SBATCH --job-name=prpll
#SBATCH --cpus-per-task=2
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -u

"${PRPLL:-prpll}" "$@" &
pid=$!

# USR1 warns of the time limit. TERM is pre-emption, which Slurm itself requeues, or scancel, which must stay final.
out_of_time=false
trap 'out_of_time=true; kill -TERM $pid' USR1
trap 'kill -TERM $pid' TERM

# A trap ends the wait early, with a code above 128, while prpll is still saving.
code=129
while [ "$code" -gt 128 ] && kill -0 "$pid" 2>/dev/null; do
    wait "$pid"
    code=$?
done

if $out_of_time && [ "$code" -ne 0 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$code"
