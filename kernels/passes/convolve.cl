// Convolves two rings of prepared numbers. A product is taken frequency by frequency, and so is a sum of products. So a
// line here is one frequency of all the entries, U and V, and is transformed across those entries.
//
// A ring holds all its entries for one pair of columns, and then all for the next. Each has BAND points of U, then of V.

#define LENGTH (RADIX_0 * RADIX_1 * RADIX_2 * RADIX_3)
#define GROUPS_OF_A_PAIR (BAND / LINES)

// The table of a lane has the twiddles, then y at each place of a column, the factor for `beginMinusT`, and the root by
// which each pair turns its y.
#define ALL_TWIDDLES (twiddlesBefore(LAST) + LENGTH)
#define ROOTS_OF_A_LANE (ALL_TWIDDLES + BAND + 1 + ALL_PAIRS)

constant Scalar ONE_OVER_LENGTH[LANES] = RECIPROCAL_TABLE;

struct Line {
  uint lane;
  global const Root *restrict twiddles;
};

FN uint laneOf(const Line *line) { return line->lane; }
FN uint butterflyAt(const Line *line, uint stage, uint turn) { return turn; }
FN void adjust(Elem *x, const Line *line, uint stage, uint turn, Direction direction) {}

FN Root readTwiddle(const Line *line, uint stage, uint turn, uint i, Direction direction) {
  return line->twiddles[twiddlesBefore(stage) + turn / strideOf(stage) + i * partsBefore(stage)];
}

// The place in the line of an input of the first stage.
FN uint positionOf(uint thread, uint j, uint i) { return turnOf(thread, 0, j) / 2 + i * (LENGTH / RADIX_0); }

FN uint wrap(uint index, uint count) { return index < count ? index : index - count; }

// A window is `width` of a ring's entries, from `start` on and round the end.
typedef struct { uint entries, start, width; } Window;

FN uint offsetOf(Window window, uint position) { return wrap(window.start + position, window.entries) * 2 * BAND; }

// The start of this thread's side in entry 0. THREADS is even, so a thread has the same side in all its turns.
FN global Elem *sideIn(global Elem *ring, uint entries, uint pair, uint place, uint thread) {
  return ring + ((ulong) pair * entries * 2 * BAND + thread % 2 * BAND + place);
}

// The filter's last entry comes first, and the others lie before it round the end. Sum j then lands at place j.
FN void loadFilter(Elem *f, global const Elem *filter, uint terms, uint thread) {
  FOR_EACH_TURN(j, thread, 0) {
    UNROLL for (uint i = 0; i < RADIX_0; ++i) {
      const uint entry = wrap(positionOf(thread, j, i) + terms - 1, LENGTH);
      f[j * RADIX_0 + i] = entry < terms ? streamIn(filter + entry * 2 * BAND) : (Elem) (0);
    }
  }
}

FN void loadWindow(Elem *x, global const Elem *ring, Window window, uint thread) {
  FOR_EACH_TURN(j, thread, 0) {
    UNROLL for (uint i = 0; i < RADIX_0; ++i) {
      const uint position = positionOf(thread, j, i);
      x[j * RADIX_0 + i] = position < window.width ? streamIn(ring + offsetOf(window, position)) : (Elem) (0);
    }
  }
}

FN void storeSums(global Elem *ring, const Elem *x, Window window, uint terms, uint lane, uint thread) {
  FOR_EACH_TURN(j, thread, 0) {
    UNROLL for (uint i = 0; i < RADIX_0; ++i) {
      const uint position = positionOf(thread, j, i);
      if (position + terms > window.width) continue;
      streamOut(ring + offsetOf(window, position), reduce(x[j * RADIX_0 + i], lane), false);
    }
  }
}

FN void multiply(Elem *x, const Elem *f, Elem minusT, uint lane, uint thread) {
  const uint radix = radixOf(LAST);
  FOR_EACH_TURN(j, thread, LAST) if (j % 2 == 0) {
    UNROLL for (uint i = 0; i < radix; ++i) {
      const uint u = j * radix + i, v = u + radix;
      x[u] = reduce(x[u], lane);
      x[v] = reduce(x[v], lane);
      const Elem u2 = scale(ONE_OVER_LENGTH[lane], f[u], lane), v2 = scale(ONE_OVER_LENGTH[lane], f[v], lane);
      multiplyPoint(x + u, x + v, u2, v2, minusT, lane);
    }
  }
}

// A convolution takes several launches.
KERNEL convolve(global const Root *restrict roots, global Elem *ring, global Elem *filter, uint entries, uint terms,
                uint start, uint width, uint firstGroup) {
  local Slot slots[SLOTS];
  const uint group = firstGroup + groupIndex(), inGroup = threadIndex() % LINES;
  const uint pairOfAll = group / GROUPS_OF_A_PAIR, place = group % GROUPS_OF_A_PAIR * LINES + inGroup;
  const uint lane = pairOfAll / ALL_PAIRS % LANES;
  const Line line = {lane, roots + lane * ROOTS_OF_A_LANE};
  const Window window = {entries, start, width};
  uint thread = threadIndex() / LINES;
  Elem f[POINTS], x[POINTS];

  awaitPreviousKernel();
  loadFilter(f, sideIn(filter, terms, pairOfAll, place, thread), terms, thread);
  loadWindow(x, sideIn(ring, entries, pairOfAll, place, thread), window, thread);
  forward(f, &line, slots + inGroup, thread);
  localBarrier();
  thread = threadIndexAfresh() / LINES;
  forward(x, &line, slots + inGroup, thread);

  global const Root *forY = line.twiddles + ALL_TWIDDLES;
  const Root y = turnRoot(forY[place], forY[BAND + 1 + pairOfAll % ALL_PAIRS], lane);
  multiply(x, f, finishMinusT(beginMinusT(y, forY[BAND], lane), lane), lane, thread);

  thread = threadIndexAfresh() / LINES;
  inverse(x, &line, slots + inGroup, thread);
  storeSums(sideIn(ring, entries, pairOfAll, place, thread), x, window, terms, lane, thread);
}
