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
                   uint *worst) {
  Elem x[POINTS];
  loadAndInvert(x, rows, row);
  FOR_EACH_POINT(p, rows->thread) {
    Carry carry = startsRun ? 0 : carries[carryIndex(rows, p)];
    words[p].x = roundAndCarry(x[p], 0, &carry, rows, row, p, WIDE_CARRY ? factor : 1, worst);
    words[p].y = roundAndCarry(x[p], 1, &carry, rows, row, p, WIDE_CARRY ? factor : 1, worst);
    carries[carryIndex(rows, p)] = carry;
  }
}

// The rows of a tile lie mixed together, so each of their groups fetches one contiguous share of them all.
FN global const void *shareOf(const Rows *rows, uint row) {
  const uint within = row % BLOCK / SEGMENT;
  return firstPlaneOf(advance(rows->data, rowOffset(row - within * SEGMENT) + within * WIDTH));
}

// What the group will need after this row: the next, or else the words at the next run's border.
FN Wanted wantedAfter(const Rows *rows, uint row, uint run, volatile global PackedPair *borderWords, uint stage) {
  if (row + 1 < firstRowOf(run + 1)) return (Wanted) {shareOf(rows, row + 1), WIDTH * sizeof(ulong2), stage};
  return (Wanted) {(global PackedPair *) borderWords + (run + 1) % ALL_RUNS * WIDTH, WIDTH * sizeof(PackedPair), stage};
}

// One thread flips the flag for its whole group, once all have left their part and passed a barrier.
FN bool comesSecond(volatile global uint *flag) {
  deviceFence();
  const bool second = atomic_xor(flag, 1);
  if (second) deviceFence();
  return second;
}

// Takes back the next run's flip if it is there already, as it usually is. The carries then need not go to memory.
FN bool findsWaiting(volatile global uint *arrivals, uint next) {
  const bool waiting = FUSED && next != 0 && atomic_xchg(arrivals + next, 0);
  if (waiting) deviceFence();
  return waiting;
}

KERNEL rows(ROW_PARAMETERS, CARRY_PARAMETERS) {
  local Slot slots[SLOTS];
  local uint worstBefore, finishesOwn, finishesNext, keepsCarries;
#if LOCAL_CARRY
  local Carry carries[WIDTH];
#else
  Carry carries[POINTS];
#endif
  Rows rows = ROWS_FROM_PARAMETERS(slots);
  const uint own = runOf(groupIndex()), next = (own + 1) % ALL_RUNS, first = firstRowOf(own), end = firstRowOf(own + 1);
  uint worst = 0;
  WordPair words[POINTS];

  awaitPreviousKernel();
  if (rows.thread == 0) {
    worstBefore = *worstRoundoff;
    keepsCarries = false;
  }

  // The second row is wanted sooner than the others, since no forward transform comes before it.
  rows.line.wanted = wantedAfter(&rows, first, own, borderWords, LAST);
  rowToWords(words, carries, true, &rows, first, extra.factor, &worst);
  FOR_EACH_POINT(p, rows.thread) borderWords[borderIndex(&rows, own, p)] = pack(words[p]);
  globalBarrier();
  if (FUSED && rows.thread == 0) finishesOwn = comesSecond(arrivals + own);

  DONT_UNROLL for (uint row = first + 1; row < end; ++row) {
    rows.thread = threadIndexAfresh();
    rows.line.wanted = wantedAfter(&rows, row, own, borderWords, 0);
    rowToWords(words, carries, false, &rows, row, extra.factor, &worst);
    rows.thread = threadIndexAfresh();
    // Asked now, the answer comes while other groups still have work.
    if (row + 1 == end && rows.thread == 0) keepsCarries = findsWaiting(arrivals, next);
    finishRow(words, &rows, row, &extra, result);
  }
  if (WATCH && worst > worstBefore) atomic_max(worstRoundoff, worst);

  if (rows.thread == 0 && !keepsCarries) keepsCarries = findsWaiting(arrivals, next);
  globalBarrier();
  if (!keepsCarries) {
    FOR_EACH_POINT(p, rows.thread) borderCarries[borderIndexOfCarry(&rows, next, p)] = carries[carryIndex(&rows, p)];
  }
  if (!FUSED) return;
  globalBarrier();
  if (rows.thread == 0) finishesNext = keepsCarries || comesSecond(arrivals + next);
  globalBarrier();

  DONT_UNROLL for (uint isNext = !finishesOwn; isNext < 1 + finishesNext; ++isNext) {
    const uint run = isNext ? next : own, row = firstRowOf(run);
    rows.thread = threadIndexAfresh();
    FOR_EACH_POINT(p, rows.thread) words[p] = unpack(borderWords[borderIndex(&rows, run, p)]);
    FOR_EACH_POINT(p, rows.thread) {
      const Carry carry =
          isNext && keepsCarries ? carries[carryIndex(&rows, p)] : borderCarries[borderIndex(&rows, run, p)];
      words[p] = addLateCarry(words[p], carry, &rows, row, p);
    }
    finishRow(words, &rows, row, &extra, result);
    localBarrier();
  }
}
