// The transform of one line by one group: up to four stages of butterflies in registers, with exchanges through local
// memory between them. Only the first radix may have an odd factor.
//
// A stage splits each polynomial modulo y^(radix m) - r^radix into `radix` polynomials modulo y^m - r w^k: it twiddles
// input i by r^i and takes a DFT. Points stay in place and the inverse retraces the steps, so nothing is ever sorted.
// A line has SIDES polynomials, interleaved, that take the same twiddles.

#define LAST (STAGES - 1)
#define LAST_RADIX (STAGES == 2 ? RADIX_1 : STAGES == 3 ? RADIX_2 : RADIX_3)

// The kernel supplies these: the line's lane, which butterfly of a stage has a given turn, its twiddles, and what it
// does to its inputs first.
typedef struct Line Line;
FN uint laneOf(const Line *line);
FN uint butterflyAt(const Line *line, uint stage, uint turn);
FN Root readTwiddle(const Line *line, uint stage, uint turn, uint i, Direction direction);
FN void adjust(Elem *x, const Line *line, uint stage, uint turn, Direction direction);

FN uint radixOf(uint stage) { return stage == 0 ? RADIX_0 : stage == 1 ? RADIX_1 : stage == 2 ? RADIX_2 : RADIX_3; }

// The number of polynomials that each side has been split into before the stage.
FN uint partsBefore(uint stage) {
  return (stage > 0 ? RADIX_0 : 1) * (stage > 1 ? RADIX_1 : 1) * (stage > 2 ? RADIX_2 : 1) * (stage > 3 ? RADIX_3 : 1);
}

FN uint butterfliesOf(uint stage) { return partsBefore(STAGES) * SIDES / radixOf(stage); }
FN uint strideOf(uint stage) { return butterfliesOf(stage) / partsBefore(stage); }

// A table of twiddles has, for each stage from 1 and each input, an entry for each polynomial.
FN uint twiddlesBefore(uint stage) { return (stage > 1 ? partsBefore(2) : 0) + (stage > 2 ? partsBefore(3) : 0); }

// Threads take the butterflies in turns. In the last stage a thread has all the sides of its turn.
FN uint sidesOf(uint stage) { return stage == LAST ? SIDES : 1; }
FN uint turnsOf(uint stage) { return ((butterfliesOf(stage) / sidesOf(stage) - 1) / THREADS + 1) * sidesOf(stage); }

FN uint turnOf(uint thread, uint stage, uint j) {
  return (thread + j / sidesOf(stage) * THREADS) * sidesOf(stage) + j % sidesOf(stage);
}

FN bool hasTurn(uint thread, uint stage, uint j) {
  return turnOf(THREADS - 1, stage, j) < butterfliesOf(stage) || turnOf(thread, stage, j) < butterfliesOf(stage);
}

// Butterfly j of a thread has the points from x[j * radix] on.
#define FOR_EACH_TURN(j, thread, stage) UP_TO(j, turnsOf(stage), MOST_TURNS) if (hasTurn(thread, stage, j))

// The threads share out the entries of a table, in rounds.
#define ROUNDS_FOR(count) (((count) + THREADS - 1) / THREADS)
#define FOR_EACH_ENTRY(entry, thread, count) \
  UNROLL for (uint round = 0, entry = thread; round < ROUNDS_FOR(count); ++round, entry += THREADS) if (entry < (count))

// An exchange moves whole points or, in half the memory, one part after the other. A point that is being set may have
// no value yet, and must not be passed as one: clang would conclude that its thread never runs.
#if HALF_EXCHANGE
#define PARTS 2
typedef Part Slot;
FN Slot partOf(const Elem *a, uint part) { return part ? a->y : a->x; }
FN void setPart(Elem *a, uint part, Slot value) { if (part) a->y = value; else a->x = value; }
#else
#define PARTS 1
typedef Elem Slot;
FN Slot partOf(const Elem *a, uint part) { return *a; }
FN void setPart(Elem *a, uint part, Slot value) { *a = value; }
#endif

// A gap after every GAP_EVERY slots spreads each stage's accesses over the memory banks. Where a group has several
// LINES, their slots alternate.
FN uint slotOf(uint position) { return (position + position / GAP_EVERY) * LINES; }

FN uint firstSlotOf(const Line *line, uint stage, uint turn) {
  const uint butterfly = butterflyAt(line, stage, turn), stride = strideOf(stage);
  return slotOf(butterfly / stride * stride * radixOf(stage) + butterfly % stride);
}

// Where each warp keeps its points through the last exchange, the warps need not wait for one another. One's arithmetic
// then fills the time that another spends on local memory.
FN void exchangeBarrier(uint from, uint to) {
  if (ENDS_WITHIN_WARPS && (from == LAST || to == LAST)) warpBarrier(); else localBarrier();
}

// A thread writes the slots that it last read, so no barrier comes first.
FN void exchange(Elem *x, const Line *line, local Slot *slots, uint thread, uint from, uint to) {
  UNROLL for (uint part = 0; part < PARTS; ++part) {
    if (part > 0) exchangeBarrier(from, to);
    FOR_EACH_TURN(j, thread, from) {
      local Slot *first = slots + firstSlotOf(line, from, turnOf(thread, from, j));
      UP_TO(i, radixOf(from), MOST_RADIX) first[slotOf(i * strideOf(from))] = partOf(x + j * radixOf(from) + i, part);
    }
    exchangeBarrier(from, to);
    FOR_EACH_TURN(j, thread, to) {
      local const Slot *first = slots + firstSlotOf(line, to, turnOf(thread, to, j));
      Elem *y = x + j * radixOf(to);
      UP_TO(i, radixOf(to), MOST_RADIX) setPart(y + i, part, first[slotOf(i * strideOf(to))]);
    }
  }
}
