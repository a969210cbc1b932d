// A run is the consecutive rows that one group takes; a segment is cut into RUNS of them.

#define ALL_RUNS (HEIGHT / SEGMENT * RUNS)

// A segment's long runs come before its short ones.
FN uint firstRowOf(uint run) {
  return run / RUNS * SEGMENT + run % RUNS * (SEGMENT / RUNS) + min(run % RUNS, (uint) SEGMENT % RUNS);
}

// Neighbouring groups take the runs that share tiles, and the long runs start first, so that each unit gets its share.
FN uint runOf(uint group) { return group % (HEIGHT / SEGMENT) * RUNS + group / (HEIGHT / SEGMENT); }
