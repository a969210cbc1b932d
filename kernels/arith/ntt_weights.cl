// Between words and lanes. Modulo each prime, 2 has an N-th root r. A word with the fraction f has the weight r^(N f).
//
// That is a product of three tabled factors: for the column, the row, and the point of the first butterfly. It is
// halved each time that their fractions add up past 1. The odd word of a point goes by the even one's weight. The
// factor that this leaves out is the same for all odd words, and the columns kernel makes up for it.

// The tables also hold the constant factors of the doublings, of `montgomery`, of the transform and of Garner's method.
typedef struct __attribute__((aligned(16))) { int ofLane[LANES]; uint fraction; } Factor;
typedef struct { Factor forward, inverse; } Weight;

constant struct { Scalar forward, inverse; } POINT_WEIGHTS[RADIX_0][LANES] = POINT_WEIGHT_TABLE;

// For each lane, and each lane before it: -1 over the product of the primes from that one up to this, as a root has it.
constant int GARNER[LANES][LANES - 1] = GARNER_TABLE;

// A sum of fractions has passed 1 if it is smaller than one of them.
FN bool rowWraps(Factor ofColumn, Position at) { return at.firstFraction < ofColumn.fraction; }
FN bool pointWraps(Position at) { return at.fraction[0] < at.pointFraction; }
FN bool oddWordWraps(Position at) { return at.fraction[1] < at.fraction[0]; }

// The table has each first butterfly's column, then each row. Both of these give one term.
FN int forwardWeight(global const Weight *table, Position at, uint lane) {
  global const Factor *ofColumn = &table[at.firstColumn].forward, *ofRow = &table[WIDTH / RADIX_0 + at.row].forward;
  const int doubled = ofColumn->ofLane[lane] * (rowWraps(*ofColumn, at) ? 1 : 2);
  const int first = montgomery(addSignedProduct(0, doubled, ofRow->ofLane[lane]), lane);
  return at.point ? scalePart(POINT_WEIGHTS[at.point][lane].forward, first, lane) : first;
}

FN int inverseWeight(global const Weight *table, Position at, uint lane) {
  const Factor ofColumn = table[at.firstColumn].inverse, ofRow = table[WIDTH / RADIX_0 + at.row].inverse;
  const int doubled = ofColumn.ofLane[lane] * (rowWraps(ofColumn, at) ? 2 : 1);
  const int first = montgomery(addSignedProduct(0, doubled, ofRow.ofLane[lane]), lane);
  return at.point ? scalePart(POINT_WEIGHTS[at.point][lane].inverse, first, lane) : first;
}

// Takes a word of up to twice the size of a balanced one, and gives one term.
FN int weighWord(Word word, uint doublings, int weight, uint lane) {
  const int reduced = reduceRoughly((uint) word << doublings, word >> (25 - doublings), 25, lane);
  return montgomery(addSignedProduct(0, reduced, weight), lane);
}

FN Elem weigh(WordPair words, global const Weight *table, Position at, uint lane) {
  const uint doublings = at.point && !pointWraps(at);
  const int weight = forwardWeight(table, at, lane);
  return (Elem) (weighWord(words.x, doublings, weight, lane),
                 weighWord(words.y, doublings + !oddWordWraps(at), weight, lane));
}

// The word at the bottom of `factor` times one part of a point, plus the carry. It takes 8 terms in each lane.
//
// Garner's method gives the coefficient as d0 + p0 (d1 + p1 d2). `worst` gathers the magnitude of d2, which
// overflows at half its prime. After a fault in any lane it is as likely to be anywhere.
FN Word takeWord(const Elem *lanes, uint parity, global const Weight *table, Position at, uint bits, uint factor,
                 long *carry, uint *worst) {
  const uint doublings = pointWraps(at) + (parity ? oddWordWraps(at) : 1);
  int digits[LANES];
  UNROLL for (uint lane = 0; lane < LANES; ++lane) {
    const int value = parity ? lanes[lane].y : lanes[lane].x;
    long sum = addSignedProduct(0, value, (uint) inverseWeight(table, at, lane) << doublings);
    UP_TO(before, lane, LANES - 1) sum = addSignedProduct(sum, digits[before], GARNER[lane][before]);
    digits[lane] = montgomery(sum, lane);
  }
  const int top = reducePart(digits[2], 2);
  *worst = max(*worst, abs(top));

  // The coefficient is low + 2^32 high, of up to 86 bits. A word has 40 at most.
  const long both = (long) FIELDS[0].prime * FIELDS[1].prime, bothHigh = (both + (1L << 31)) >> 32;
  const long start = (factor == 1 ? *carry : 0) + digits[0];
  const long once = addSignedProduct(addSignedProduct(start, digits[1], FIELDS[0].prime), top, (int) both);
  const long low = factor == 1 ? once : once * factor + *carry;
  const long high = addSignedProduct(0, top * (int) factor, bothHigh);
  const Word word = splitWord(low + ((high & 0xff) << 32), bits, carry);
  *carry += (ulong) (high >> 8) << (40 - bits);
  return word;
}
