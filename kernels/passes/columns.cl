// The pass over the columns: it transforms U and V of each row frequency, multiplies, and goes back.
//
// The twiddle between rows and columns needs no step of its own: each stage's roots are turned by the group's.

// SPREAD stores the number in an entry of a ring before it multiplies, and TAKE is only the way back, from an entry.
enum { SQUARE, MULTIPLY, MULTIPLY_BY_DIFFERENCE, PREPARE, SPREAD, TAKE };

#define ALL_TWIDDLES (twiddlesBefore(LAST) + BAND)

// A line is the pair of columns of one frequency, in one lane. Memory moves 32 bytes at least, so a group takes as many
// neighbouring LINES as have that much in a row, and its threads alternate between them in twos.
#define GROUPS_OF_A_LANE ((ALL_PAIRS - 1) / LINES + 1)

FN uint threadInLine(uint inGroup) { return LINES == 1 ? inGroup : inGroup / (2 * LINES) * 2 + inGroup % 2; }

struct Line {
  uint lane, pair;
  bool isSpare;  // The last group may have more lines than there are pairs left.
  global const Root *restrict twiddles;
  local const Root *ownRoots;  // the first stage's, inverse and forward, then the later stages'
  local const Root *turned;    // twiddles times own roots, but the last stage's only with LOCAL_TWIDDLES
};

FN uint laneOf(const Line *line) { return line->lane; }

FN uint ownRootsBefore(uint stage) { return 2 * RADIX_0 + (stage > 1 ? RADIX_1 : 0) + (stage > 2 ? RADIX_2 : 0); }

// Neighbouring threads take the rows that share a tile.
FN uint butterflyAt(const Line *line, uint stage, uint turn) {
  return stage == 0 ? 2 * rowStoredAt(turn / 2) + turn % 2 : turn;
}

FN Root readTwiddle(const Line *line, uint stage, uint turn, uint i, Direction direction) {
  if (stage == 0) return line->ownRoots[(direction == FORWARD ? RADIX_0 : 0) + i];
  const uint first = twiddlesBefore(stage) + turn / strideOf(stage), step = i * partsBefore(stage);
  if (stage < LAST) return (line->turned + first)[step];
  if (LOCAL_TWIDDLES) return (line->turned + first)[step - partsBefore(LAST)];
  return turnRoot((line->twiddles + first)[step], line->ownRoots[ownRootsBefore(LAST) + i], line->lane);
}

// The first stage's inverse roots carry the scale of the whole transform, and input 0 has no other root.
FN void adjust(Elem *x, const Line *line, uint stage, uint turn, Direction direction) {
  if (stage == 0 && direction == INVERSE) x[0] = timesScale(x[0], line->ownRoots[0]);
}

// `turned` follows the table of twiddles, but leaves out input 0 of the last stage.
FN uint twiddleIndexOf(uint entry) { return entry < twiddlesBefore(LAST) ? entry : entry + partsBefore(LAST); }

FN uint ownRootIn(uint stage, uint index) {
  return ownRootsBefore(stage) + (index - twiddlesBefore(stage)) / partsBefore(stage);
}

FN uint ownRootFor(uint index) {
  if (LAST == 1 || index < twiddlesBefore(2)) return ownRootIn(1, index);
  return LAST == 2 || index < twiddlesBefore(3) ? ownRootIn(2, index) : ownRootIn(3, index);
}

// Fills local memory, and waits for the device's memory only once. `turned` is ready after the first exchange.
// The barrier also orders the loads of a frequency that is its own opposite before the other side's stores.
FN void loadRoots(local Root *ownRoots, local Root *turned, const Line *line, global const Root *own, uint thread) {
  Root plain[ROUNDS_FOR(COPIED_TWIDDLES) + 1];
  FOR_EACH_ENTRY(entry, thread, COPIED_TWIDDLES) plain[round] = line->twiddles[twiddleIndexOf(entry)];
  FOR_EACH_ENTRY(entry, thread, OWN_ROOTS) ownRoots[entry] = own[entry];
  globalBarrier();
  FOR_EACH_ENTRY(entry, thread, COPIED_TWIDDLES) {
    plain[round] = turnRoot(plain[round], ownRoots[ownRootFor(twiddleIndexOf(entry))], line->lane);
  }
  FOR_EACH_ENTRY(entry, thread, COPIED_TWIDDLES) turned[entry] = plain[round];
}

// The place of a line's U or V. A few frequencies are found only as the conjugate of their opposite, and two of them
// are their own opposite, so that only one side is written back.
typedef struct { uint offset; bool conjugated, written; } Side;

FN Side sideOf(const Line *line, global const uint *sides, uint thread) {
  const uint index = 2 * line->pair + thread % 2;
  const uint side = 2 * line->pair % IRREGULAR_EVERY ? index << 2 | 1 : sides[index], position = side >> 2;
  const uint offset = line->lane * LANE_POINTS + position / WIDTH * rowOffset(BAND) + columnOffset(position % WIDTH);
  return (Side) {offset, side >> 1 & 1, side & 1 && !line->isSpare};
}

FN global Elem *pointAt(global Elem *data, Side side, uint thread, uint j, uint i) {
  return data + (side.offset + rowOffset(rowStoredAt(turnOf(thread, 0, j) / 2))) + rowOffset(i * BLOCK);
}

FN void loadColumns(Elem *x, global Elem *data, Side side, uint thread) {
  FOR_EACH_TURN(j, thread, 0) {
    UNROLL for (uint i = 0; i < RADIX_0; ++i) x[j * RADIX_0 + i] = streamIn(pointAt(data, side, thread, j, i));
  }
}

FN void conjugateColumns(Elem *x, Side side, uint thread) {
  FOR_EACH_TURN(j, thread, 0) {
    UNROLL for (uint i = 0; i < RADIX_0; ++i) x[j * RADIX_0 + i] = conjugateIf(x[j * RADIX_0 + i], side.conjugated);
  }
}

FN void invertAndStore(Elem *x, const Line *line, local Slot *slots, global Elem *data, global const uint *sides) {
  // Integers leave room in the registers to keep the last stage's twiddles for the way back.
  const uint thread = threadInLine(LANES == 1 ? threadIndexAfresh() : threadIndex());
  inverseUpToFirstStage(x, line, slots, thread);
  const Side target = sideOf(line, sides, thread);
  // Each butterfly is stored before the next begins, which frees its registers.
  if (target.written) FOR_EACH_TURN(j, thread, 0) {
    runButterfly(x + j * RADIX_0, line, 0, turnOf(thread, 0, j), INVERSE);
    UNROLL for (uint i = 0; i < RADIX_0; ++i) {
      streamOut(pointAt(data, target, thread, j, i), conjugateIf(x[j * RADIX_0 + i], target.conjugated),
                isKept(i * BLOCK));
    }
  }
}

// Memory gives a column's scattered pieces slowly. So TEAM neighbouring groups fetch the columns of a later team
// together, each taking some of the rows at their whole width. Each also fetches the roots of one group of that team.
#define TEAM 32

FN void fetchColumnsEarly(global const Elem *data, global const Root *allOwnRoots, uint group, uint thread) {
  const uint position = group / TEAM * TEAM * 2, tileRow = thread * TEAM + group % TEAM;
  if (WIDTH % (2 * TEAM) == 0 && position < WIDTH * MIDDLE && tileRow < BAND / TILE_ROWS) {
    const uint offset = position / WIDTH * rowOffset(BAND) + columnOffset(position % WIDTH) + tileRow * PITCH;
    fetchEarly(data + offset, 2 * TEAM * TILE_ROWS * sizeof(Elem));
  }
  if (thread == THREADS - 1 && group < ALL_PAIRS) fetchEarly(allOwnRoots + group * OWN_ROOTS, OWN_ROOTS * sizeof(Root));
}

// A prepared operand is U and V in the order in which the threads hold them.
FN uint preparedIndex(const Line *line, uint thread, uint j, uint i) {
  const uint first = (line->lane * ALL_PAIRS + line->pair) * 2 * BAND + turnOf(thread, LAST, j) / 2;
  return first + (j % 2 * radixOf(LAST) + i) * partsBefore(LAST);
}

// The address that `preparedIndex` counts from, for an entry of a ring as convolve.cl lays it out.
FN global Elem *entryOf(global Elem *ring, uint place, uint count, const Line *line) {
  return ring + (ulong) ((line->lane * ALL_PAIRS + line->pair) * (count - 1) + place) * 2 * BAND;
}

FN void loadOperand(Elem *x, global const Elem *a, const Line *line, uint thread) {
  FOR_EACH_TURN(j, thread, LAST) {
    UNROLL for (uint i = 0; i < radixOf(LAST); ++i) {
      x[j * radixOf(LAST) + i] = streamThrough(a + preparedIndex(line, thread, j, i));
    }
  }
}

FN void storeOperand(global Elem *a, const Elem *x, const Line *line, uint thread) {
  if (!line->isSpare) FOR_EACH_TURN(j, thread, LAST) {
    UNROLL for (uint i = 0; i < radixOf(LAST); ++i) {
      global Elem *to = a + preparedIndex(line, thread, j, i);
      const Elem reduced = reduce(x[j * radixOf(LAST) + i], line->lane);
      if (OPERATION == PREPARE) *to = reduced; else streamOut(to, reduced, false);
    }
  }
}

FN Elem operandAt(global const Elem *a, global const Elem *b, uint index) {
  const Elem first = streamThrough(a + index);
  return OPERATION == MULTIPLY_BY_DIFFERENCE ? sub(first, streamThrough(b + index)) : first;
}

// Input 0 of the forward transform needs no root, so in its place the table has a factor for `beginMinusT`.
FN void multiply(Elem *x, const Line *line, uint thread, bool isSquare, global const Elem *a, global const Elem *b) {
  const uint radix = radixOf(LAST), lane = line->lane;
  FOR_EACH_TURN(j, thread, LAST) if (j % 2 == 0) {
    const Root firstY = readTwiddle(line, LAST, turnOf(thread, LAST, j), 1, FORWARD);
    const Root y = beginMinusT(firstY, line->ownRoots[RADIX_0], lane);
    UNROLL for (uint i = 0; i < radix; ++i) {
      Elem *u = x + j * radix + i, *v = u + radix;
      *u = reduce(*u, lane);
      *v = reduce(*v, lane);
      const Elem minusT = finishMinusT(timesEighthRoot(y, i * 8 / radix, lane), lane);
      if (isSquare) {
        squarePoint(u, v, minusT, lane);
      } else {
        const Elem u2 = operandAt(a, b, preparedIndex(line, thread, j, i));
        const Elem v2 = operandAt(a, b, preparedIndex(line, thread, j + 1, i));
        multiplyPoint(u, v, u2, v2, minusT, lane);
      }
    }
  }
}

KERNEL columns(global Elem *data, global const uint *restrict sides, global const Root *restrict twiddles,
               global const Root *restrict allOwnRoots, global Elem *a, global Elem *b,
               uint placeInA, uint countOfA, uint placeInB, uint countOfB) {
  local Slot slots[SLOTS];
  local Root ownRoots[LINES][OWN_ROOTS], turned[LINES][COPIED_TWIDDLES + 1];
  // The first lane comes last, so that the rows kernel, which waits for that one, may find it in the cache.
  const uint lanesDone = groupIndex() / GROUPS_OF_A_LANE % LANES, lane = LANES - 1 - lanesDone;
  const uint inGroup = threadIndex() / 2 % LINES;
  const uint pair = (groupIndex() - lanesDone * GROUPS_OF_A_LANE) * LINES + inGroup;
  const bool isSpare = ALL_PAIRS % LINES && pair >= ALL_PAIRS;
  const Line line = {
    lane, isSpare ? ALL_PAIRS - 1 : pair, isSpare, twiddles + lane * ALL_TWIDDLES, ownRoots[inGroup], turned[inGroup],
  };
  const uint thread = threadInLine(threadIndex());
  Elem x[POINTS];

  const Side source = sideOf(&line, sides, thread);
  if (OPERATION == SPREAD || OPERATION == TAKE) a = entryOf(a, placeInA, countOfA, &line);
  awaitPreviousKernel();
  if (OPERATION == TAKE) loadOperand(x, a, &line, thread); else loadColumns(x, data, source, thread);
  loadRoots(ownRoots[inGroup], turned[inGroup], &line, allOwnRoots + (lane * ALL_PAIRS + line.pair) * OWN_ROOTS, thread);
  if (OPERATION == TAKE) {
    localBarrier();  // No exchange comes before the first use of `turned`.
    invertAndStore(x, &line, slots + inGroup, data, sides);
    return;
  }

  conjugateColumns(x, source, thread);
  // A product has its operands to read as well, which keeps the memory busy enough.
  if (COLUMN_PREFETCH && OPERATION != MULTIPLY && OPERATION != MULTIPLY_BY_DIFFERENCE && OPERATION != SPREAD) {
    fetchColumnsEarly(data, allOwnRoots, groupIndex() + COLUMN_PREFETCH, thread);
  }
  forward(x, &line, slots + inGroup, thread);

  if (OPERATION == PREPARE) {
    storeOperand(a, x, &line, thread);
    return;
  }
  if (OPERATION == SPREAD) storeOperand(entryOf(b, placeInB, countOfB, &line), x, &line, thread);
  multiply(x, &line, thread, OPERATION == SQUARE, a, b);
  invertAndStore(x, &line, slots + inGroup, data, sides);
}
