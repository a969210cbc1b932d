// The butterflies of an odd number of complex points.

// For each odd factor of the first radix, and j and k from 1: the cosine of jk turns over the factor, and its sine
// over the sine at j = 1. At j = 1 it is that sine itself.
constant Scalar ROTATIONS[2][6][6][2] = ROTATION_TABLE;

#define MOST_PAIRS (FACTOR_B / 2)

// Outputs k and radix - k share the sums and differences of inputs j and radix - j.
FN void dftOdd(Elem *x, uint radix, uint table) {
  const uint pairs = radix / 2;
  const Elem first = x[0];
  Elem sum[6], difference[6];
  UP_TO(j, pairs, MOST_PAIRS) {
    sum[j] = add(x[j + 1], x[radix - 1 - j]);
    difference[j] = timesMinusI(sub(x[j + 1], x[radix - 1 - j]));
    x[0] = add(x[0], sum[j]);
  }
  UP_TO(k, pairs, MOST_PAIRS) {
    Elem cosines = first, sines = difference[0];
    UP_TO(j, pairs, MOST_PAIRS) {
      cosines = scaleAdd(ROTATIONS[table][k][j][0], sum[j], cosines);
      if (j > 0) sines = scaleAdd(ROTATIONS[table][k][j][1], difference[j], sines);
    }
    x[k + 1] = scaleAdd(ROTATIONS[table][k][0][1], sines, cosines);
    x[radix - 1 - k] = scaleSub(ROTATIONS[table][k][0][1], sines, cosines);
  }
}
