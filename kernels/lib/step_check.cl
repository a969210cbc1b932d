// The sums that check a step: of its words and of its carries, each times its word's weight, modulo a prime q.
// docs/internals/step-check.md has the identity that they satisfy, which the host tests.
//
// Modulo q, 2 has an N-th root r, and a word with the fraction f has the weight r^(N f). That is a product of three
// tabled factors: for the column, the row and the point of the first butterfly. The last two are doubled unless they
// take the sum of fractions past 1. The host divides that 4 out, and the factors of Montgomery's reduction too.

#define CHECK_PRIME 1073741783  // 2^30 - 41
#define CHECK_MINUS_INVERSE 26188825u

// Each point's factor, and its double.
constant int CHECK_POINT_WEIGHTS[RADIX_0][2] = CHECK_POINT_TABLE;

// A thread's sums so far. The table has the first column of each first butterfly with its fraction, and then each word
// of a column with its double.
typedef struct { global const int2 *table; int words, carries; } Sums;

// The terms of one butterfly, by the parity of the word.
typedef struct { long words[2], carries[2]; } Terms;

// Divides by 2^32 modulo q.
FN int checkReduce(long sum) {
  return as_int2(addSignedProduct(sum, (uint) sum * CHECK_MINUS_INVERSE, CHECK_PRIME)).y;
}

// Turns a number of up to 54 bits into one of about 30 that is the same modulo q.
FN int folded(long value) { return ((int) value & 0x3fffffff) + (int) (value >> 30) * 41; }

#if WORD_LIMBS == 1

FN int foldedWord(Word word) { return word; }
FN int foldedCarry(Carry carry) { return WIDE_CARRY ? folded(carry) : (int) carry; }
FN Word wordMinus(Word a, Word b) { return a - b; }
FN int lowestLimb(Word word) { return word; }

#else

// Modulo q, 2^32 is 164. A top limb is far from full, so two limbs have at most 54 bits, and the sum of more has 48.
FN int foldedLimbs(const uint *limbs, uint count) {
  if (count == 2) return folded(joined(limbs[0], limbs[1]));
  long sum = limbs[0];
  UP_TO(k, count, 4) if (k > 0) {
    const int value = k == 1 ? 164 : k == 2 ? 164 * 164 : 164 * 164 * 164;
    sum = k == count - 1 ? addSignedProduct(sum, limbs[k], value) : addUnsignedProduct(sum, limbs[k], value);
  }
  return folded(sum);
}

FN int foldedWord(Word word) { return foldedLimbs(word.limbs, WORD_LIMBS); }
FN int foldedCarry(Carry carry) { return foldedLimbs(carry.limbs, CARRY_LIMBS); }
FN int lowestLimb(Word word) { return word.limbs[0]; }

FN Word wordMinus(Word a, Word b) {
  long sum = 0;
  FOR_EACH_LIMB(k, WORD_LIMBS) a.limbs[k] = sum = (sum >> 32) + a.limbs[k] - b.limbs[k];
  return a;
}

#endif

FN void addButterfly(Sums *sums, const Terms *terms, Position at) {
  const int2 ofColumn = sums->table[at.firstColumn];
  long words = (ulong) sums->words << 32, carries = (ulong) sums->carries << 32;
  UNROLL for (uint parity = 0; parity < 2; ++parity) {
    const int2 ofRow = sums->table[WIDTH / RADIX_0 + 2 * at.row + parity];
    const bool wraps = at.fraction[parity] - at.pointFraction < (uint) ofColumn.y;
    const int weight = checkReduce(addSignedProduct(0, ofColumn.x, wraps ? ofRow.x : ofRow.y));
    words = addSignedProduct(words, checkReduce(terms->words[parity]), weight);
    carries = addSignedProduct(carries, checkReduce(terms->carries[parity]), weight);
  }
  const int both[2] = {checkReduce(words), checkReduce(carries)};
  sums->words = computedNow(both[0] - (uint) ((both[0] + (1 << 29)) >> 30) * CHECK_PRIME);
  sums->carries = computedNow(both[1] - (uint) ((both[1] + (1 << 29)) >> 30) * CHECK_PRIME);
}

// Adds a folded word and the folded carry into it. The words of a butterfly must come in their order.
FN void addWord(Sums *sums, Terms *terms, Position at, uint parity, int word, int carry) {
  const bool wraps = at.point && at.fraction[parity] < at.pointFraction;
  const int weight = wraps ? CHECK_POINT_WEIGHTS[at.point][0] : CHECK_POINT_WEIGHTS[at.point][1];
  terms->words[parity] = addSignedProduct(at.point ? terms->words[parity] : 0, word, weight);
  terms->carries[parity] = addSignedProduct(at.point ? terms->carries[parity] : 0, carry, weight);
  if (at.point == RADIX_0 - 1 && parity == 1) addButterfly(sums, terms, at);
}

// Adds what a late carry has done to a pair of words, which were in the sums already. Little of it reaches the second.
FN void addLateChange(Sums *sums, Terms *terms, Position at, WordPair before, WordPair after, Carry carry) {
  const int intoSecond = lowestLimb(wordMinus(after.y, before.y));
  addWord(sums, terms, at, 0, foldedWord(wordMinus(after.x, before.x)), foldedCarry(carry));
  addWord(sums, terms, at, 1, intoSecond, intoSecond);
}

// A total is kept as two sums, of the low and the high halves of its terms, so that atomics of 32 bits will do.
FN int lowHalf(int value) { return (short) value; }
FN int highHalf(int value) { return (value - lowHalf(value)) >> 16; }

// A barrier must come between this and `publishSums`.
FN void clearSums(local int *ofGroup, uint thread) {
  if (thread == 0) UNROLL for (uint i = 0; i < 4; ++i) ofGroup[i] = 0;
}

// Adds the sums of all the group's threads to those of the step.
FN void publishSums(const Sums *sums, local int *ofGroup, global int *ofStep, uint thread) {
  atomic_add(ofGroup + 0, lowHalf(sums->words));
  atomic_add(ofGroup + 1, highHalf(sums->words));
  atomic_add(ofGroup + 2, lowHalf(sums->carries));
  atomic_add(ofGroup + 3, highHalf(sums->carries));
  localBarrier();
  if (thread == 0) UNROLL for (uint i = 0; i < 4; i += 2) {
    const int sum = checkReduce(ofGroup[i] + ofGroup[i + 1] * 0x10000L);
    atomic_add(ofStep + i, lowHalf(sum));
    atomic_add(ofStep + i + 1, highHalf(sum));
  }
}
