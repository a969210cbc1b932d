// One row, between its words and its frequencies.
//
// Let U be the transform of the points and V that of their conjugates. V at a frequency is the conjugate of U at the
// opposite one, so half of each says all. In the last stage an odd thread takes the polynomial opposite to its
// neighbour's and conjugates it: both then use the same twiddles, and U and V of one frequency end up side by side.

// The memory to prefetch, and the stage of the inverse transform that starts the fetch.
// This must have no padding, or NVIDIA's compiler keeps all of `Rows` in memory, which costs a fifth of the speed.
typedef struct { global const Elem *start; uint bytes, stage; } Wanted;

struct Line {
  global const Root *restrict twiddles;
  global const uint *restrict lastStageOrder;
  local const Root *innerTwiddles;  // with LOCAL_TWIDDLES, a copy of those before the last stage
  Wanted wanted;
  uint lane;
};

FN uint laneOf(const Line *line) { return line->lane; }

// The parameters that every kernel on rows begins with.
#define ROW_PARAMETERS \
  global Elem *data, global const Root *restrict twiddles, global const uint *restrict lastStageOrder, \
  global const Weight *restrict weights, const Digits digits

typedef struct {
  Line line;
  global Elem *data;
  global const Weight *restrict weights;
  const Digits *digits;
  local Slot *slots;
  uint thread;
} Rows;

// Declares `rows` from those parameters. The copy of the twiddles is ready after the first exchange.
#define DECLARE_ROWS(rows) \
  local Slot slots[SLOTS]; \
  local Root innerTwiddles[COPIED_TWIDDLES + 1]; \
  FOR_EACH_ENTRY(entry, threadIndex(), COPIED_TWIDDLES) innerTwiddles[entry] = twiddles[entry]; \
  Rows rows = {{twiddles, lastStageOrder, innerTwiddles}, data, weights, &digits, slots, threadIndex()}

FN uint butterflyAt(const Line *line, uint stage, uint turn) {
  return stage == LAST ? line->lastStageOrder[turn] : turn;
}

// Turns 0 and 1 have the two polynomials that are their own opposites, and share no twiddles.
#define LAST_PAIRS (partsBefore(LAST) / 2)
#define TWIDDLES_OF_A_LANE (twiddlesBefore(LAST) + radixOf(LAST) * (LAST_PAIRS + LAST_TWIDDLES_SPARE))

FN Root readTwiddle(const Line *line, uint stage, uint turn, uint i, Direction direction) {
  global const Root *table = line->twiddles + line->lane * TWIDDLES_OF_A_LANE + twiddlesBefore(stage);
  if (stage < LAST && LOCAL_TWIDDLES) {
    return (line->innerTwiddles + twiddlesBefore(stage) + turn / strideOf(stage))[i * partsBefore(stage)];
  }
  if (stage < LAST) return (table + turn / strideOf(stage))[i * partsBefore(stage)];
  return (table + (turn == 1 ? LAST_PAIRS : turn / 2))[i * (LAST_PAIRS + LAST_TWIDDLES_SPARE)];
}

// One thread asks for all of it where Hopper's instruction for that is in use. Otherwise each turn asks for a piece.
FN void fetchWanted(const Line *line, uint stage, uint turn) {
  const Wanted wanted = line->wanted;
  if (PTX >= 90 && LANES == 1) {
    if (turn == 0) fetchEarly(wanted.start, wanted.bytes);
  } else {
    const uint each = WIDTH * sizeof(Elem) / butterfliesOf(stage);
    global const char *first = (global const char *) (wanted.start + line->lane * LANE_POINTS) + turn * each;
    UNROLL for (uint piece = 0; piece < 4; ++piece) if (64 * piece < each) fetchPieceEarly(first + 64 * piece);
  }
}

FN void adjust(Elem *x, const Line *line, uint stage, uint turn, Direction direction) {
  if (ROW_PREFETCH && direction == INVERSE && stage == line->wanted.stage) fetchWanted(line, stage, turn);
  if (stage == LAST) {
    UNROLL for (uint i = 0; i < radixOf(LAST); ++i) x[i] = conjugateIf(x[i], turn % 2);
  }
}

#define FOR_EACH_INPUT(p, thread, stage, radix) \
  FOR_EACH_TURN(j, thread, stage) UNROLL for (uint i = 0, p = j * radix; i < radix; ++i, ++p)

// On the side of the words, a thread's point p is input i of its first-stage butterfly j.
#define FOR_EACH_POINT(p, thread) FOR_EACH_INPUT(p, thread, 0, RADIX_0)

FN uint firstColumnOf(const Rows *rows, uint p) { return turnOf(rows->thread, 0, p / RADIX_0); }
FN uint columnOf(const Rows *rows, uint p) { return firstColumnOf(rows, p) + p % RADIX_0 * strideOf(0); }

// The points of a butterfly are N / RADIX_0 words apart, which adds POINT_STEP / RADIX_0 to the fraction.
FN Position positionOf(const Rows *rows, uint row, uint p) {
  const uint firstColumn = firstColumnOf(rows, p), firstWord = 2 * (firstColumn * HEIGHT + row);
  const uint even = fractionOf(rows->digits, firstWord), odd = fractionOf(rows->digits, firstWord + 1);
  const uint step = ((ulong) (p * POINT_STEP % RADIX_0) << 32) / RADIX_0;
  return (Position) {row, firstColumn, p % RADIX_0, even, step, {even + step, odd + step}};
}

FN uint bitsOf(const Rows *rows, uint row, uint p, uint parity) {
  return bitsAt(rows->digits, positionOf(rows, row, p).fraction[parity]);
}

// On the side of the frequencies, point p is output i of the thread's last-stage butterfly j.
#define FOR_EACH_FREQUENCY(p, thread) FOR_EACH_INPUT(p, thread, LAST, LAST_RADIX)

FN global Elem *frequencyAt(const Rows *rows, uint row, uint p, uint lane) {
  const uint turn = turnOf(rows->thread, LAST, p / radixOf(LAST));
  global Elem *first = rows->data + (rowOffset(row) + columnOffset(turn)) + lane * LANE_POINTS;
  return first + columnOffset(p % radixOf(LAST) * partsBefore(LAST));
}

// Where a thread sits out a stage, the compiler would otherwise keep its values from the row before, and spill them.
#define CLEAR(p, value) UNROLL for (uint p = 0; p < POINTS; ++p) value = 0

// With ROLL_LANES the lanes share their code, which makes the kernel about half as long.
#if ROLL_LANES
#define FOR_EACH_LANE(lane) DONT_UNROLL for (uint lane = 0; lane < LANES; ++lane)
#else
#define FOR_EACH_LANE(lane) UNROLL for (uint lane = 0; lane < LANES; ++lane)
#endif

// The barrier keeps a lane's first exchange from the slots that other threads read last in the lane before.
FN Line beginLane(const Rows *rows, uint lane) {
  if (lane > 0) localBarrier();
  Line line = rows->line;
  line.lane = lane;
  return line;
}

typedef struct { Elem lanes[LANES]; } Point;

// All lanes are loaded at once, so that memory is waited for only once. Registers cannot be indexed, so the lanes then
// queue up: each leaves at the front, and goes to the back when it is done.
FN void loadAndInvert(Point *points, const Rows *rows, uint row) {
  UNROLL for (uint lane = 0; lane < LANES; ++lane) {
    CLEAR(p, points[p].lanes[lane]);
    FOR_EACH_FREQUENCY(p, rows->thread) points[p].lanes[lane] = streamIn(frequencyAt(rows, row, p, lane));
  }
  FOR_EACH_LANE(lane) {
    const Line line = beginLane(rows, lane);
    Elem x[POINTS];
    UNROLL for (uint p = 0; p < POINTS; ++p) x[p] = points[p].lanes[0];
    inverse(x, &line, rows->slots, rows->thread);
    UNROLL for (uint p = 0; p < POINTS; ++p) {
      UNROLL for (uint next = 1; next < LANES; ++next) points[p].lanes[next - 1] = points[p].lanes[next];
      points[p].lanes[LANES - 1] = x[p];
    }
  }
}

FN void transformAndStore(const WordPair *words, const Rows *rows, uint row) {
  FOR_EACH_LANE(lane) {
    const Line line = beginLane(rows, lane);
    Elem x[POINTS];
    CLEAR(p, x[p]);
    FOR_EACH_POINT(p, rows->thread) x[p] = weigh(words[p], rows->weights, positionOf(rows, row, p), lane);
    forward(x, &line, rows->slots, rows->thread);
    FOR_EACH_FREQUENCY(p, rows->thread) streamOut(frequencyAt(rows, row, p, lane), x[p], isKept(row));
  }
}
