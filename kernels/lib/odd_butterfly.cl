// The butterflies of an odd number of complex points.

// The constants for each odd factor n of the first radix, output k and input j, both from 1. The first is the cosine of
// jk/n turns. The second is the ratio of its sine to the sine at j = 1, or at j = 1 that sine itself.
constant Scalar ROTATIONS[LANES][2][6][6][2] = ROTATION_TABLE;

#define MOST_PAIRS (FACTOR_B / 2)

// Rotates a point backwards by k/n turns, where n is the odd factor. It takes any number of terms and gives 2.
FN Elem turnOdd(Elem a, uint k, uint table, uint lane) {
  constant Scalar *cosAndSin = ROTATIONS[lane][table][k - 1][0];
  return scaleAdd(cosAndSin[1], timesMinusI(a), scale(cosAndSin[0], a, lane), lane);
}

// A butterfly of 3 within one of 9. An output has the terms of all three inputs, or 2 more than the first.
FN void thirdOfNine(Elem *x, uint stride, uint lane) {
  constant Scalar *cosAndSin = ROTATIONS[lane][1][2][0];
  const Elem sum = add(x[stride], x[2 * stride]), difference = timesMinusI(sub(x[stride], x[2 * stride]));
  const Elem cosines = scaleAdd(cosAndSin[0], sum, x[0], lane);
  x[0] = add(x[0], sum);
  x[stride] = scaleAdd(cosAndSin[1], difference, cosines, lane);
  x[2 * stride] = scaleSub(cosAndSin[1], difference, cosines, lane);
}

// The butterfly of 9, made of butterflies of 3. It has 40 products where the general way has 64. It takes one term and gives 7.
FN void dftNine(Elem *x, uint lane) {
  Elem y[9];
  UNROLL for (uint i = 0; i < 3; ++i) {
    thirdOfNine(x + i, 3, lane);
    UNROLL for (uint k = 0; k < 3; ++k) y[k + 3 * i] = i * k ? turnOdd(x[i + 3 * k], i * k, 1, lane) : x[i + 3 * k];
  }
  y[3] = reduce(y[3], lane);
  UNROLL for (uint k = 0; k < 3; ++k) thirdOfNine(y + k, 3, lane);
  UNROLL for (uint k = 0; k < 9; ++k) x[k] = y[k];
}

// Outputs k and radix - k share the sums and differences of inputs j and radix - j.
// With integers it gives 8 terms at most, from the inputs that `dftFirstRadix` lets through.
FN void dftOdd(Elem *x, uint radix, uint table, uint lane) {
  const uint pairs = radix / 2;
  const Elem first = x[0];
  Elem sum[6], difference[6];
  UP_TO(j, pairs, MOST_PAIRS) {
    sum[j] = add(x[j + 1], x[radix - 1 - j]);
    difference[j] = timesMinusI(sub(x[j + 1], x[radix - 1 - j]));
    x[0] = add(j == 3 ? reduce(x[0], lane) : x[0], sum[j]);
  }
  UP_TO(k, pairs, MOST_PAIRS) {
    Elem cosines = first, sines = difference[0];
    UP_TO(j, pairs, MOST_PAIRS) {
      cosines = scaleAdd(ROTATIONS[lane][table][k][j][0], sum[j], cosines, lane);
      if (j > 0) sines = scaleAdd(ROTATIONS[lane][table][k][j][1], difference[j], sines, lane);
    }
    x[k + 1] = scaleAdd(ROTATIONS[lane][table][k][0][1], sines, cosines, lane);
    x[radix - 1 - k] = scaleSub(ROTATIONS[lane][table][k][0][1], sines, cosines, lane);
  }
}
