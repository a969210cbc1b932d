// Between words and the two fields. A weight is a power of the N-th root of 2. Since 2 has order 61 in one field and 31
// in the other, that root is itself a power of 2, and a weight is a rotation.

typedef uint Weight;  // N times the word's fraction

FN Weight weightAt(global const Weight *table, Position at) { return mul_hi(at.fraction, 2u * WIDTH * HEIGHT); }

// `step` is the root's shift over the order, in units of 2^-32. The bias covers its rounding.
FN uint shiftOf(Weight weight, uint step, uint order) { return (ulong) (weight * step + (1u << 25)) * order >> 32; }

FN long weighLarge(Word word, Weight weight) { return rotateLarge(word, shiftOf(weight, LARGE_STEP, 61)); }
FN uint weighSmall(Word word, Weight weight) { return rotateSmall(smallOf(word), shiftOf(weight, SMALL_STEP, 31)); }

FN Elem weigh(WordPair words, Weight low, Weight high) {
  return (Elem) {weighLarge(words.x, low), weighLarge(words.y, high),
                 (uint2) (weighSmall(words.x, low), weighSmall(words.y, high))};
}

// The coefficient is large + t (2^61 - 1), and modulo 2^31 - 1 that bracket is -1/2. `worst` gathers the magnitude of
// t, which overflows at 2^30. After a fault in either field it is as likely to be anywhere.
FN Word takeWord(Elem a, uint parity, Weight weight, uint bits, uint factor, long *carry, uint *worst) {
  const long large = reduceLarge(rotateLarge(parity ? a.y : a.x, shiftOf(weight, -LARGE_STEP, 61)));
  const uint small = rotateSmall(parity ? a.small.y : a.small.x, shiftOf(weight, -SMALL_STEP, 31));
  const uint halved = subSmall(smallOf(large), small), positive = addSmall(halved, halved);
  const int t = signedLowBits(positive, 31) + (positive >> 30);
  if (WATCH) *worst = max(*worst, abs(t));
  const Word word = splitWord((large - t) * factor + *carry, bits, carry);
  *carry += (ulong) ((long) t * (int) factor) << (61 - bits);
  return word;
}
