// The pass over the columns: a group transforms U and V of one row frequency, multiplies, and goes back.
//
// With y = x^2, a number is E(y) + x O(y) and its square is (E^2 + y O^2) + x (2 E O). For U = E + iO and V = E - iO
// that is U' = U^2 - t D^2 and V' = V^2 - t D^2, with D = U - V and t = (1 + y) / 4.
// A product has U1 U2, V1 V2 and D1 D2 for the squares.
//
// The twiddle between rows and columns needs no step of its own: each stage's roots are turned by the group's.

enum { SQUARE, MULTIPLY, MULTIPLY_BY_DIFFERENCE, PREPARE };

// Where a twiddle's inverse is not its conjugate, each direction has its own table.
FN uint tableOf(Direction direction) { return direction == INVERSE ? TWIDDLE_TABLES - 1 : 0; }

#define ALL_TWIDDLES (twiddlesBefore(LAST) + BAND)

struct Line {
  global const Root *restrict twiddles;
  local const Root *ownRoots;  // the first stage's, inverse and forward, then the later stages'
  local const Root *turned;    // twiddles times own roots, for the stages between the first and the last
};

FN uint ownRootsBefore(uint stage) { return 2 * RADIX_0 + (stage > 1 ? RADIX_1 : 0) + (stage > 2 ? RADIX_2 : 0); }

// Neighbouring threads take the rows that share a tile.
FN uint butterflyAt(const Line *line, uint stage, uint turn) {
  return stage == 0 ? 2 * rowStoredAt(turn / 2) + turn % 2 : turn;
}

// Of any stage but the last.
FN Twiddles twiddlesOf(const Line *line, uint stage, uint turn, Direction direction) {
  if (stage == 0) return (Twiddles) {line->ownRoots + (direction == FORWARD ? RADIX_0 : 0), 1};
  local const Root *table = line->turned + tableOf(direction) * TURNED_TWIDDLES;
  return (Twiddles) {table + (twiddlesBefore(stage) + turn / strideOf(stage)), partsBefore(stage)};
}

FN Root readTwiddle(const Line *line, uint stage, uint turn, uint i, Direction direction) {
  if (stage < LAST) {
    const Twiddles w = twiddlesOf(line, stage, turn, direction);
    return w.first[i * w.stride];
  }
  global const Root *first = line->twiddles + (twiddlesBefore(LAST) + turn / strideOf(LAST));
  const Root shared = first[tableOf(direction) * ALL_TWIDDLES + i * partsBefore(LAST)];
  return turnRoot(shared, line->ownRoots[ownRootsBefore(LAST) + i]);
}

// The first stage's inverse roots carry the scale of the whole transform, and input 0 has no other root.
FN void adjust(Elem *x, const Line *line, uint stage, uint turn, Direction direction) {
  if (stage == 0 && direction == INVERSE) x[0] = timesRealRoot(x[0], line->ownRoots[0]);
}

FN void turnTwiddles(local Root *turned, global const Root *twiddles, global const Root *ownRoots, uint stage) {
  if (stage >= LAST) return;
  UP_TO(round, (partsBefore(stage + 1) - 1) / THREADS + 1, TURNED_TWIDDLES / THREADS + 1) {
    const uint entry = round * THREADS + threadIndex(), index = twiddlesBefore(stage) + entry;
    if (entry < partsBefore(stage + 1)) {
      turned[index] = turnRoot(twiddles[index], ownRoots[ownRootsBefore(stage) + entry / partsBefore(stage)]);
    }
  }
}

// Where a group's U or V lies. A few frequencies are found only as the conjugate of their opposite, and two of them
// are their own opposite, so that only one side is written back.
typedef struct { uint offset; bool conjugated, written; } Place;

FN Place placeOf(global const uint *places, uint thread) {
  const uint index = 2 * groupIndex() + thread % 2;
  const uint place = 2 * groupIndex() % IRREGULAR_EVERY ? index << 2 | 1 : places[index], position = place >> 2;
  return (Place) {position / WIDTH * rowOffset(BAND) + columnOffset(position % WIDTH), place >> 1 & 1, place & 1};
}

FN Points pointAt(Points data, Place place, uint thread, uint j, uint i) {
  return advance(advance(data, place.offset + rowOffset(rowStoredAt(turnOf(thread, 0, j) / 2))), rowOffset(i * BLOCK));
}

// Memory gives a column's scattered pieces slowly. So TEAM neighbouring groups fetch the columns of a later team
// together, each taking some of the rows at their whole width.
#define TEAM 32

FN void fetchColumnsEarly(Points data, uint group, uint thread) {
  const uint position = group / TEAM * TEAM * 2, tileRow = thread * TEAM + group % TEAM;
  if (WIDTH % (2 * TEAM) == 0 && position < WIDTH * MIDDLE && tileRow < BAND / TILE_ROWS) {
    const uint offset = position / WIDTH * rowOffset(BAND) + columnOffset(position % WIDTH) + tileRow * PITCH;
    fetchEarly(firstPlaneOf(advance(data, offset)), 2 * TEAM * TILE_ROWS * sizeof(ulong2));
  }
}

// The LATE groups at the end have no columns left to fetch. They share out the rows that the next kernel's runs start
// with, as far as the columns that are done by now.
#define LATE 128

FN void fetchFirstRowsEarly(Points data, uint group, uint thread) {
  const uint tileRows = HEIGHT / BLOCK * RUNS, each = (tileRows - 1) / LATE + 1;
  if (WIDTH > 4 * LATE && group + LATE >= WIDTH / 2 && thread < each) {
    const uint index = (group + LATE - WIDTH / 2) * each + thread;
    const Points first = advance(data, index * SEGMENT / RUNS * PITCH);
    if (index < tileRows) fetchEarly(firstPlaneOf(first), (WIDTH - 4 * LATE) * TILE_ROWS * sizeof(ulong2));
  }
}

// A prepared operand is U and V in the order in which the threads hold them.
FN uint preparedIndex(uint thread, uint j, uint i) {
  return (groupIndex() * 2 * BAND + turnOf(thread, LAST, j) / 2) + (j % 2 * radixOf(LAST) + i) * partsBefore(LAST);
}

FN Points preparedAt(global ulong2 *operand, uint index) {
  return advance(pointsIn(operand, (WIDTH * MIDDLE + 2) * BAND), index);
}

FN Elem operandAt(global ulong2 *a, global ulong2 *b, uint index) {
  const Elem first = loadOperand(preparedAt(a, index));
  return OPERATION == MULTIPLY ? first : reduce(sub(first, loadOperand(preparedAt(b, index))));
}

FN void multiply(Elem *x, const Line *line, uint thread, global ulong2 *a, global ulong2 *b) {
  const uint radix = radixOf(LAST);
  FOR_EACH_TURN(j, thread, LAST) if (j % 2 == 0) {
    const Elem root = elemOf(readTwiddle(line, LAST, turnOf(thread, LAST, j), 1, FORWARD));
    UNROLL for (uint i = 0; i < radix; ++i) {
      Elem *u = x + j * radix + i, *v = u + radix;
      *u = reduce(*u);
      *v = reduce(*v);
      const Elem minusT = minusQuarterOfOnePlus(timesEighthRoot(root, i * 8 / radix)), d = sub(*u, *v);
      if (OPERATION == SQUARE) {
        const Elem shared = mul(minusT, square(reduce(d)));
        *u = squareAdd(*u, shared);
        *v = squareAdd(*v, shared);
      } else {
        const Elem u2 = operandAt(a, b, preparedIndex(thread, j, i));
        const Elem v2 = operandAt(a, b, preparedIndex(thread, j + 1, i));
        const Elem shared = mul(minusT, mul(d, reduce(sub(u2, v2))));
        *u = mulAdd(*u, u2, shared);
        *v = mulAdd(*v, v2, shared);
      }
    }
  }
}

KERNEL columns(global ulong2 *buffer, global const uint *restrict places, global const Root *restrict twiddles,
               global const Root *restrict allOwnRoots, global ulong2 *a, global ulong2 *b) {
  local Slot slots[SLOTS];
  local Root ownRoots[OWN_ROOTS], turned[TWIDDLE_TABLES * TURNED_TWIDDLES];
  const Points data = pointsIn(buffer, DATA_POINTS);
  const Line line = {twiddles, ownRoots, turned};
  uint thread = threadIndex();
  Elem x[POINTS];

  const Place source = placeOf(places, thread);
  awaitPreviousKernel();
  FOR_EACH_TURN(j, thread, 0) {
    UNROLL for (uint i = 0; i < RADIX_0; ++i) x[j * RADIX_0 + i] = loadElem(pointAt(data, source, thread, j, i));
  }

  global const Root *groupRoots = allOwnRoots + groupIndex() * OWN_ROOTS;
  UNROLL for (uint start = 0; start < OWN_ROOTS; start += THREADS) {
    if (start + thread < OWN_ROOTS) ownRoots[start + thread] = groupRoots[start + thread];
  }
  UNROLL for (uint table = 0; table < TWIDDLE_TABLES; ++table) {
    turnTwiddles(turned + table * TURNED_TWIDDLES, twiddles + table * ALL_TWIDDLES, groupRoots, 1);
    turnTwiddles(turned + table * TURNED_TWIDDLES, twiddles + table * ALL_TWIDDLES, groupRoots, 2);
  }
  globalBarrier();  // It also orders the loads of a frequency that is its own opposite before the other side's stores.

  FOR_EACH_TURN(j, thread, 0) {
    UNROLL for (uint i = 0; i < RADIX_0; ++i) x[j * RADIX_0 + i] = conjugateIf(x[j * RADIX_0 + i], source.conjugated);
  }
  // A product has its operands to read as well, which keeps the memory busy enough.
  if (COLUMN_PREFETCH && (OPERATION == SQUARE || OPERATION == PREPARE)) {
    fetchColumnsEarly(data, groupIndex() + COLUMN_PREFETCH, thread);
  }
  if (START_PREFETCH) fetchFirstRowsEarly(data, groupIndex(), thread);
  forward(x, &line, slots, thread);

  if (OPERATION == PREPARE) {
    FOR_EACH_TURN(j, thread, LAST) {
      UNROLL for (uint i = 0; i < radixOf(LAST); ++i) {
        storeOperand(preparedAt(a, preparedIndex(thread, j, i)), reduce(x[j * radixOf(LAST) + i]));
      }
    }
    return;
  }

  multiply(x, &line, thread, a, b);
  thread = threadIndexAfresh();
  inverse(x, &line, slots, thread);

  const Place target = placeOf(places, thread);
  if (target.written) FOR_EACH_TURN(j, thread, 0) {
    UNROLL for (uint i = 0; i < RADIX_0; ++i) {
      storeElem(pointAt(data, target, thread, j, i), conjugateIf(x[j * RADIX_0 + i], target.conjugated),
                isKept(i * BLOCK));
    }
  }
}
