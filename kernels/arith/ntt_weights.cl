// Between words and lanes. Modulo each prime, 2 has an N-th root r. A word with the fraction f has the weight r^(N f).
//
// That is a product of three tabled factors: for the column, the row, and the point of the first butterfly. It is
// halved each time that their fractions add up past 1. The odd word of a point goes by the even one's weight. The
// factor that this leaves out is the same for all odd words, and the columns kernel makes up for it.

// The tables also hold the constant factors of the doublings, of `montgomery`, of the transform and of Garner's method.
typedef struct __attribute__((aligned(16))) { int ofLane[LANES]; uint fraction; } Factor;
typedef struct { Factor forward, inverse; } Weight;

constant struct { Scalar forward, inverse; } POINT_WEIGHTS[RADIX_0][LANES] = POINT_WEIGHT_TABLE;

// Garner's factor for lane i and an earlier lane j is -1 over the product of primes j to i - 1, in the form of a Root.
constant int GARNER[LANES][LANES - 1] = GARNER_TABLE;

// The place value of lane i's digit is the product of the primes before it, which takes i signed limbs.
constant int PLACE_VALUES[LANES][LANES - 1] = PLACE_VALUE_TABLE;

// The value of each low limb of a word modulo each prime, if the long above those limbs counts in ones.
constant uint LOW_LIMB_VALUES[LANES][2] = LOW_LIMB_TABLE;

// A sum of fractions has passed 1 if it is smaller than one of them.
FN bool rowWraps(Factor ofColumn, Position at) { return at.firstFraction < ofColumn.fraction; }
FN bool pointWraps(Position at) { return at.fraction[0] < at.pointFraction; }
FN bool oddWordWraps(Position at) { return at.fraction[1] < at.fraction[0]; }

// The table has the first column of each first butterfly, and then each row. Both of these give one term.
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

// Takes a word of up to 8 times the size of a balanced one, and gives at most 1 + 2 LOW_LIMBS terms. Three lanes have
// words so short that a rough quotient is enough. Longer words come out divided by a power of 2, which the tables make up for.
FN int reduceWord(Word word, uint lane) {
  long sum = joined(word.limbs[LOW_LIMBS], word.limbs[LOW_LIMBS + 1]);
  if (LANES == 3) return reduceRoughly(sum, sum >> 25, 25, lane);
  UP_TO(k, LOW_LIMBS, 2) sum = addUnsignedProduct(sum, word.limbs[k], LOW_LIMB_VALUES[lane][k]);
  return montgomery(sum, lane);
}

// Multiplies a word by its weight and by 2^`doublings`, which gives one term.
FN int weighWord(Word word, uint doublings, int weight, uint lane) {
  return montgomery(addSignedProduct(0, reduceWord(doubledWord(word, doublings), lane), weight), lane);
}

FN Elem weigh(WordPair words, global const Weight *table, Position at, uint lane) {
  const uint doublings = at.point && !pointWraps(at);
  const int weight = forwardWeight(table, at, lane);
  return (Elem) (weighWord(words.x, doublings, weight, lane),
                 weighWord(words.y, doublings + !oddWordWraps(at), weight, lane));
}

// Turns Garner's digits into limbs, and adds a carry. A sum has at most 6 products of 60 bits, so it fits a long.
FN Coefficient coefficientOf(const int *digits, Carry carry) {
  Coefficient result;
  long sum = digits[0];
  FOR_EACH_LIMB(k, LANES) {
    if (k < CARRY_LIMBS) sum += k == CARRY_LIMBS - 1 ? (long) (int) carry.limbs[k] : (long) carry.limbs[k];
    UP_TO(lane, LANES, LANES) if (lane > k) sum = addSignedProduct(sum, digits[lane], PLACE_VALUES[lane][k]);
    result.limbs[k] = sum;
    sum >>= 32;
  }
  return result;
}

FN Coefficient timesFactorPlusCarry(Coefficient value, uint factor, Carry carry) {
  ulong sum = 0;
  FOR_EACH_LIMB(k, LANES) value.limbs[k] = sum = addUnsignedProduct((sum >> 32) + LIMB(carry, k), value.limbs[k], factor);
  return value;
}

// Joins the lanes of one part of a point, multiplies that by `factor` and adds the carry. Returns the word at the bottom
// of the result. It takes 8 terms in each lane.
//
// Garner's method gives the coefficient as d0 + p0 d1 + p0 p1 d2 and so on. `worst` gathers the magnitude of the top
// digit, which overflows at half its prime. After a fault in any lane it is as likely to be anywhere.
FN Word takeWord(const Elem *lanes, uint parity, global const Weight *table, Position at, uint bits, uint factor,
                 Carry *carry, uint *worst) {
  const uint doublings = pointWraps(at) + (parity ? oddWordWraps(at) : 1);
  int digits[LANES];
  UNROLL for (uint lane = 0; lane < LANES; ++lane) {
    const int value = parity ? lanes[lane].y : lanes[lane].x;
    long sum = addSignedProduct(0, value, (uint) inverseWeight(table, at, lane) << doublings);
    UP_TO(before, lane, LANES - 1) sum = addSignedProduct(sum, digits[before], GARNER[lane][before]);
    digits[lane] = montgomery(sum, lane);
  }
  digits[LANES - 1] = reducePart(digits[LANES - 1], LANES - 1);
  *worst = max(*worst, abs(digits[LANES - 1]));

  // Only the kernel with WIDE_CARRY is given a factor other than 1.
  if (!WIDE_CARRY) return splitWord(coefficientOf(digits, *carry), bits, carry);
  return splitWord(timesFactorPlusCarry(coefficientOf(digits, noCarry()), factor, *carry), bits, carry);
}
