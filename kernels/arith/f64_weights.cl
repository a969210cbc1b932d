// Between words and doubles, by the irrational base of Crandall and Fagin (1994).
//
// Word j has the weight 2^f, where f is its fraction (lib/digits.cl). That lies in [1, 2), so it is the mantissa of any
// product of the weights of numbers that sum to j: of a column, of a row, and of a point of the first butterfly.

// For a row or a point, the table has the number nearest to 1 that has the weight's mantissa, less 1.
typedef struct { double forward, inverse; } Weight;

constant Weight POINT_WEIGHTS[RADIX_0] = POINT_WEIGHT_TABLE;

#define ROUNDER 0x1.8p52

FN Weight weightProduct(Weight a, Weight nearOne) {
  return (Weight) {fma(a.forward, nearOne.forward, a.forward), fma(a.inverse, nearOne.inverse, a.inverse)};
}

// The table has the first column of each first butterfly, and then the two words of each row.
FN Weight weightAt(global const Weight *table, Position at, uint parity) {
  const Weight first = weightProduct(table[at.firstColumn], table[WIDTH / RADIX_0 + (2 * at.row + parity)]);
  return at.point ? weightProduct(first, POINT_WEIGHTS[at.point]) : first;
}

FN double withExponentOf(double value, double model) {
  const uint upperHalf = maskAndSet(as_ulong(value) >> 32, 0xfffff, as_ulong(model) >> 32);
  return as_double((ulong) upperHalf << 32 | (uint) as_ulong(value));
}

FN Elem weigh(WordPair words, global const Weight *table, Position at, uint lane) {
  const Weight low = weightAt(table, at, 0), high = weightAt(table, at, 1);
  return (Elem) (words.x * withExponentOf(low.forward, 1.0), words.y * withExponentOf(high.forward, 1.0));
}

// Rounds one part of a point, multiplies it by `factor` and adds the carry. Returns the word at the bottom of that.
// The tables make every inverse weight a shade too small, so that word 0's lies in [1/2, 1) like the others.
// `worst` gathers the round-off as the upper half of a double without its sign, which orders as the numbers do.
FN Word takeWord(const Elem *lanes, uint parity, global const Weight *table, Position at, uint bits, uint factor,
                 Carry *carry, uint *worst) {
  const double value = parity ? lanes->y : lanes->x, inverse = withExponentOf(weightAt(table, at, parity).inverse, 0.5);
  const double rounded = fma(value, inverse, ROUNDER);
  *worst = max(*worst, (uint) (as_ulong(fma(value, inverse, ROUNDER - rounded)) >> 32) << 1);
  return splitWord((as_long(rounded) - as_long(ROUNDER)) * factor + *carry, bits, carry);
}
