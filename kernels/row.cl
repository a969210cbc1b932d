// One row, between its words and its frequencies.
//
// Let U be the transform of the points and V that of their conjugates. V at a frequency is the conjugate of U at the
// opposite one, so half of each says all. In the last stage an odd thread takes the polynomial opposite to its
// neighbour's and conjugates it: both then use the same twiddles, and U and V of one frequency end up side by side.

// Memory to start fetching when the inverse transform has done a stage.
typedef struct { global const void *start; uint bytes, stage; } Wanted;

struct Line {
  global const Root *restrict twiddles;
  global const uint *restrict lastStageOrder;
  Wanted wanted;
};

// All that the kernels on rows know of the transform.
#define ROW_PARAMETERS \
  global ulong2 *data, global const Root *restrict twiddles, global const uint *restrict lastStageOrder, \
  global const Weight *restrict weights, const Digits digits

typedef struct {
  Line line;
  Points data;
  global const Weight *restrict weights;
  const Digits *digits;
  local Slot *slots;
  uint thread;
} Rows;

#define ROWS_FROM_PARAMETERS(slots) \
  {{twiddles, lastStageOrder}, pointsIn(data, DATA_POINTS), weights, &digits, slots, threadIndex()}

FN uint butterflyAt(const Line *line, uint stage, uint turn) {
  return stage == LAST ? line->lastStageOrder[turn] : turn;
}

FN Twiddles twiddlesOf(const Line *line, uint stage, uint turn, Direction direction) {
  global const Root *table = line->twiddles + twiddlesBefore(stage);
  if (stage < LAST) return (Twiddles) {table + turn / strideOf(stage), partsBefore(stage)};
  // Turns 0 and 1 have the two polynomials that are their own opposites, and share no twiddles.
  const uint pairs = partsBefore(LAST) / 2;
  return (Twiddles) {table + (turn == 1 ? pairs : turn / 2), pairs + LAST_TWIDDLES_SPARE};
}

FN Root readTwiddle(const Line *line, uint stage, uint turn, uint i, Direction direction) {
  const Twiddles w = twiddlesOf(line, stage, turn, direction);
  return w.first[i * w.stride];
}

FN void adjust(Elem *x, const Line *line, uint stage, uint turn, Direction direction) {
  if (ROW_PREFETCH && direction == INVERSE && stage == line->wanted.stage && turn == 0) {
    fetchEarly(line->wanted.start, line->wanted.bytes);
  }
  if (stage == LAST) {
    UNROLL for (uint i = 0; i < radixOf(LAST); ++i) x[i] = conjugateIf(x[i], turn % 2);
  }
}

// On the side of the words, a thread's point p is input i of its first-stage butterfly j.
#define FOR_EACH_POINT(p, thread) UP_TO(p, turnsOf(0) * RADIX_0, POINTS) if (hasTurn(thread, 0, p / RADIX_0))

FN uint firstColumnOf(const Rows *rows, uint p) { return turnOf(rows->thread, 0, p / RADIX_0); }
FN uint columnOf(const Rows *rows, uint p) { return firstColumnOf(rows, p) + p % RADIX_0 * strideOf(0); }

// The points of a butterfly are N / RADIX_0 words apart, which adds POINT_STEP / RADIX_0 to the fraction. Kernels that
// are not told that step serve every exponent of their length. Their radix is a power of two, so the mask is exact.
FN uint fractionOfPoint(const Rows *rows, uint p) {
#ifdef POINT_STEP
  return ((ulong) (p * POINT_STEP % RADIX_0) << 32) / RADIX_0;
#else
  return p % RADIX_0 * (fractionOf(rows->digits, 2 * strideOf(0) * HEIGHT) & ~0xffffu);
#endif
}

FN Position positionOf(const Rows *rows, uint row, uint p, uint parity) {
  const uint firstColumn = firstColumnOf(rows, p), firstWord = 2 * (firstColumn * HEIGHT + row) + parity;
  const uint fraction = fractionOf(rows->digits, firstWord) + fractionOfPoint(rows, p);
  return (Position) {firstColumn, p % RADIX_0, 2 * row + parity, fraction};
}

FN uint bitsOf(const Rows *rows, uint row, uint p, uint parity) {
  return bitsAt(rows->digits, positionOf(rows, row, p, parity).fraction);
}

FN Weight weightOf(const Rows *rows, uint row, uint p, uint parity) {
  return weightAt(rows->weights, positionOf(rows, row, p, parity));
}

FN Points frequencyAt(const Rows *rows, uint row, uint j, uint i) {
  const Points first = advance(rows->data, rowOffset(row) + columnOffset(turnOf(rows->thread, LAST, j)));
  return advance(first, columnOffset(i * partsBefore(LAST)));
}

FN void loadAndInvert(Elem *x, const Rows *rows, uint row) {
  FOR_EACH_TURN(j, rows->thread, LAST) {
    UNROLL for (uint i = 0; i < radixOf(LAST); ++i) x[j * radixOf(LAST) + i] = loadElem(frequencyAt(rows, row, j, i));
  }
  inverse(x, &rows->line, rows->slots, rows->thread);
}

FN void transformAndStore(const WordPair *words, const Rows *rows, uint row) {
  Elem x[POINTS];
  FOR_EACH_POINT(p, rows->thread) x[p] = weigh(words[p], weightOf(rows, row, p, 0), weightOf(rows, row, p, 1));
  forward(x, &rows->line, rows->slots, rows->thread);
  FOR_EACH_TURN(j, rows->thread, LAST) {
    UNROLL for (uint i = 0; i < radixOf(LAST); ++i) {
      storeElem(frequencyAt(rows, row, j, i), x[j * radixOf(LAST) + i], isKept(row));
    }
  }
}
