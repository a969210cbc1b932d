// The pass over the rows: inverse transform, rounding, carry, and the forward transform of the next step.
//
// With the carry FUSED, the two groups at a border each flip its flag after leaving their part, and whichever comes
// second finishes the row. Nobody waits, so nothing is assumed about how groups are scheduled. Two flips restore the
// flag for the next step. Otherwise the borders kernel finishes those rows.

#if LOCAL_CARRY
typedef local Carry *Carries;
FN uint carryIndex(const Rows *rows, uint p) { return columnOf(rows, p); }
#else
typedef Carry *Carries;
FN uint carryIndex(const Rows *rows, uint p) { return p; }
#endif

FN void rowToWords(WordPair *words, Carries carries, bool startsRun, const Rows *rows, uint row, uint factor,
                   uint *worst AND_IF_CHECKED(Sums *sums)) {
  Point x[POINTS];
  IF_CHECKED(Terms terms);
  loadAndInvert(x, rows, row);
  FOR_EACH_POINT(p, rows->thread) {
    Carry carry = noCarry();
    if (!startsRun) carry = carries[carryIndex(rows, p)];
    IF_CHECKED(const int intoFirst = foldedCarry(carry));
    words[p].x = roundAndCarry(x + p, 0, &carry, rows, row, p, WIDE_CARRY ? factor : 1, worst);
    IF_CHECKED(addWord(sums, &terms, positionOf(rows, row, p), 0, foldedWord(words[p].x), intoFirst));
    IF_CHECKED(const int intoSecond = foldedCarry(carry));
    words[p].y = roundAndCarry(x + p, 1, &carry, rows, row, p, WIDE_CARRY ? factor : 1, worst);
    IF_CHECKED(addWord(sums, &terms, positionOf(rows, row, p), 1, foldedWord(words[p].y), intoSecond));
    carries[carryIndex(rows, p)] = carry;
  }
  *worst = computedNow(*worst);
}

// The memory that the group needs after this row, which is the next row or the words at the next run's border. The rows
// of a tile lie mixed together, so each of their groups fetches one contiguous share of them all.
FN Wanted wantedAfter(const Rows *rows, uint row, uint end, uint stage) {
  const uint next = (row + 1) % HEIGHT, within = next % BLOCK / SEGMENT;
  const uint points = row + 1 == end && LANES == 1 ? WIDTH / 2 : WIDTH;
  return (Wanted) {rows->data + (rowOffset(next - within * SEGMENT) + within * points), points * sizeof(Elem), stage};
}

// One thread flips the flag for its whole group, once all have left their part and passed a barrier.
FN bool comesSecond(volatile global uint *flag) {
  const bool second = flipAfterWrites(flag);
  if (second) deviceFence();
  return second;
}

// Takes back the next run's flip if it is there already, as it usually is. The carries then need not go to memory.
FN bool findsWaiting(volatile global uint *arrivals, uint next) {
  return FUSED && next != 0 && clearBeforeReads(arrivals + next);
}

// The state of a group's two borders, and the worst round-off so far. Its first thread reads them for all the others.
typedef struct { uint worstBefore, finishesOwn, finishesNext, keepsCarries; } BorderState;

// A group's own run, and where it meets the runs on either side.
typedef struct {
  uint own, next, first, end;
  Carries carries;
  local BorderState *found;
  volatile global CarryPiece *borderCarries;
  volatile global uint *arrivals;
  IF_CHECKED(Sums *sums;)
} Run;

FN void readRow(WordPair *words, const Run *run, Rows *rows, uint row, bool isFirst, uint factor, uint *worst) {
  // The second row is wanted sooner than the others, since no forward transform comes before it.
  rows->line.wanted = wantedAfter(rows, row, run->end, isFirst ? LAST : 0);
  rowToWords(words, run->carries, isFirst, rows, row, factor, worst AND_IF_CHECKED(run->sums));
}

FN void leaveWords(const WordPair *words, const Run *run, const Rows *rows) {
  globalBarrier();  // The words replace frequencies that other threads have read.
  FOR_EACH_POINT(p, rows->thread) storeBorderWords(rows, run->first, p, words[p]);
  globalBarrier();
  if (FUSED && rows->thread == 0) run->found->finishesOwn = comesSecond(run->arrivals + run->own);
}

// Looks at the next border's flag during the run's last row, when other groups' work still hides the wait.
FN void pollNextBorder(const Run *run, const Rows *rows, uint row) {
  if (row + 1 == run->end && rows->thread == 0) run->found->keepsCarries = findsWaiting(run->arrivals, run->next);
}

FN void leaveCarries(const Run *run, const Rows *rows) {
  local BorderState *found = run->found;
  if (rows->thread == 0 && !found->keepsCarries) found->keepsCarries = findsWaiting(run->arrivals, run->next);
  globalBarrier();
  if (!found->keepsCarries) FOR_EACH_POINT(p, rows->thread) {
    storeCarry(run->borderCarries + borderIndexOfCarry(rows, run->next, p), run->carries[carryIndex(rows, p)]);
  }
  if (!FUSED) return;
  globalBarrier();
  if (rows->thread == 0) found->finishesNext = found->keepsCarries || comesSecond(run->arrivals + run->next);
  globalBarrier();
}

FN void readBorder(WordPair *words, const Run *run, const Rows *rows, uint isNext) {
  const uint border = isNext ? run->next : run->own;
  FOR_EACH_POINT(p, rows->thread) words[p] = loadBorderWords(rows, firstRowOf(border), p);
  IF_CHECKED(Terms terms);
  FOR_EACH_POINT(p, rows->thread) {
    Carry carry;
    if (isNext && run->found->keepsCarries) carry = run->carries[carryIndex(rows, p)];
    else carry = loadCarry(run->borderCarries + borderIndex(rows, border, p));
    const WordPair before = words[p];
    words[p] = addLateCarry(before, carry, rows, firstRowOf(border), p);
    IF_CHECKED(addLateChange(run->sums, &terms, positionOf(rows, firstRowOf(border), p), before, words[p], carry));
  }
  globalBarrier();  // The row's frequencies are about to replace its words.
}

// A group has three phases. It takes its first row as far as the words, then the later rows there and back, and last it
// finishes up to two borders: its own and the next run's.
KERNEL rows(ROW_PARAMETERS, CARRY_PARAMETERS) {
  local BorderState found;
#if LOCAL_CARRY
  local Carry carries[WIDTH];
#else
  Carry carries[POINTS];
#endif
  DECLARE_ROWS(rows);
  const uint own = runOf(groupIndex()), next = (own + 1) % ALL_RUNS, first = firstRowOf(own), end = firstRowOf(own + 1);
#if CHECKED
  local int sumsOfGroup[4];
  Sums sums = {checkWeights, 0, 0};
  clearSums(sumsOfGroup, rows.thread);
#endif
  const Run run = {own, next, first, end, carries, &found, borderCarries, arrivals AND_IF_CHECKED(&sums)};
  uint worst = 0;
  WordPair words[POINTS];

  awaitPreviousKernel();
#if TABLED
  const Extra extra = extras[slot];
#else
  const Extra extra = given;
#endif
  if (rows.thread == 0) {
    found.worstBefore = *worstRoundoff;
    found.keepsCarries = false;
  }

#if ROLL_PHASES
  // This has each transform once and not twice, which lets a long kernel fit the instruction cache.
  DONT_UNROLL for (uint turn = first; turn < end + 2 * FUSED; ++turn) {
    const uint isNext = turn > end, row = turn < end ? turn : firstRowOf(isNext ? next : own);
    rows.thread = threadIndexAfresh();
    if (turn == end) leaveCarries(&run, &rows);
    if (turn >= end && !(isNext ? found.finishesNext : found.finishesOwn)) continue;
    UNROLL for (uint p = 0; p < POINTS; ++p) words[p] = noWords();
    if (turn < end) readRow(words, &run, &rows, row, turn == first, extra.factor, &worst);
    else readBorder(words, &run, &rows, isNext);
    rows.thread = threadIndexAfresh();
    if (turn == first) {
      leaveWords(words, &run, &rows);
      continue;
    }
    if (turn < end) pollNextBorder(&run, &rows, row);
    finishRow(words, &rows, row, &extra, result);
  }
  if (worst > found.worstBefore) atomic_max(worstRoundoff, worst);
  if (!FUSED) leaveCarries(&run, &rows);
#else
  readRow(words, &run, &rows, first, true, extra.factor, &worst);
  leaveWords(words, &run, &rows);

  DONT_UNROLL for (uint row = first + 1; row < end; ++row) {
    rows.thread = threadIndexAfresh();
    readRow(words, &run, &rows, row, false, extra.factor, &worst);
    rows.thread = threadIndexAfresh();
    pollNextBorder(&run, &rows, row);
    finishRow(words, &rows, row, &extra, result);
  }
  if (worst > found.worstBefore) atomic_max(worstRoundoff, worst);
  leaveCarries(&run, &rows);

  if (FUSED) DONT_UNROLL for (uint isNext = !found.finishesOwn; isNext < 1 + found.finishesNext; ++isNext) {
    rows.thread = threadIndexAfresh();
    readBorder(words, &run, &rows, isNext);
    finishRow(words, &rows, firstRowOf(isNext ? next : own), &extra, result);
  }
#endif
  IF_CHECKED(publishSums(&sums, sumsOfGroup, sumLog + 4 * extra.logSlot, threadIndexAfresh()));
}
