// Discrete Fourier transforms of up to 16 points in registers, with the root exp(-2 pi i / radix).
// With integers they take one term and give 8 at most, so they reduce wherever a sum would have more.

typedef enum { FORWARD, INVERSE } Direction;

constant struct { Scalar sqrtHalf, cosSixteenth, tanSixteenth; } CONSTANTS[LANES] = CONSTANT_TABLE;

FN void dft2(Elem *x) {
  const Elem difference = sub(x[0], x[1]);
  x[0] = add(x[0], x[1]);
  x[1] = difference;
}

FN void dft4(Elem *x, uint stride) {
  const Elem a = x[0], b = x[stride], c = x[2 * stride], d = x[3 * stride];
  const Elem s = add(a, c), t = sub(a, c), u = add(b, d), v = timesMinusI(sub(b, d));
  x[0] = add(s, u);
  x[stride] = add(t, v);
  x[2 * stride] = sub(s, u);
  x[3 * stride] = sub(t, v);
}

// The dft4 of (x0, odd x1, x2, odd x3), where `shrinkThird` also multiplies x2 by sqrt(1/2). With doubles these real
// factors cost nothing, as part of a multiply-add. x1 and x3 may have 8 terms together, and a scaled sum is one term.
FN void dft4Scaled(Elem *x, Scalar odd, bool shrinkThird, uint lane) {
  const Elem s = shrinkThird ? scaleAdd(CONSTANTS[lane].sqrtHalf, x[2], x[0], lane) : add(x[0], x[2]);
  const Elem t = shrinkThird ? scaleSub(CONSTANTS[lane].sqrtHalf, x[2], x[0], lane) : sub(x[0], x[2]);
  const Elem u = add(x[1], x[3]), v = timesMinusI(sub(x[1], x[3]));
  x[0] = scaleAdd(odd, u, s, lane);
  x[1] = scaleAdd(odd, v, t, lane);
  x[2] = scaleSub(odd, u, s, lane);
  x[3] = scaleSub(odd, v, t, lane);
}

// Rotations that leave out their cosine, for dft4Scaled to supply. The first doubles the terms, and the others add one.
FN Elem turnEighth(Elem a) { return add(a, timesMinusI(a)); }
FN Elem turnSixteenth(Elem a, uint lane) { return scaleAdd(CONSTANTS[lane].tanSixteenth, timesMinusI(a), a, lane); }
FN Elem turnSixteenthBack(Elem a, uint lane) { return scaleSub(CONSTANTS[lane].tanSixteenth, timesMinusI(a), a, lane); }

FN Elem timesEighthRoot(Elem a, uint power, uint lane) {
  if (power & 1) a = scale(CONSTANTS[lane].sqrtHalf, turnEighth(a), lane);
  if (power & 2) a = timesMinusI(a);
  return power & 4 ? negate(a) : a;
}

FN void dft8(Elem *x, uint lane) {
  Elem even[4], odd[4];
  UNROLL for (uint i = 0; i < 4; ++i) {
    even[i] = add(x[i], x[i + 4]);
    odd[i] = sub(x[i], x[i + 4]);
  }
  odd[1] = turnEighth(odd[1]);
  odd[2] = timesMinusI(odd[2]);
  odd[3] = timesMinusI(turnEighth(odd[3]));
  dft4(even, 1);
  dft4Scaled(odd, CONSTANTS[lane].sqrtHalf, false, lane);
  UNROLL for (uint i = 0; i < 4; ++i) {
    x[2 * i] = even[i];
    x[2 * i + 1] = odd[i];
  }
}

FN void dft16(Elem *x, uint lane) {
  UNROLL for (uint i = 0; i < 4; ++i) dft4(x + i, 4);
  // Each now has 4 terms. These are the fewest to reduce so that no sum below has more than 8.
  UNROLL for (uint i = 1; i < 14; ++i) if (i < 4 || i % 4 == 1 || i == 10 || i == 11) x[i] = reduce(x[i], lane);
  Elem y[4][4] = {
    {x[0], x[1], x[2], x[3]},
    {x[4], turnSixteenth(x[5], lane), turnEighth(x[6]), timesMinusI(turnSixteenthBack(x[7], lane))},
    {x[8], turnEighth(x[9]), timesMinusI(x[10]), timesMinusI(turnEighth(x[11]))},
    {x[12], timesMinusI(turnSixteenthBack(x[13], lane)), timesMinusI(turnEighth(x[14])),
     turnSixteenth(negate(x[15]), lane)},
  };
  dft4(y[0], 1);
  dft4Scaled(y[1], CONSTANTS[lane].cosSixteenth, true, lane);
  dft4Scaled(y[2], CONSTANTS[lane].sqrtHalf, false, lane);
  dft4Scaled(y[3], CONSTANTS[lane].cosSixteenth, true, lane);
  UNROLL for (uint i = 0; i < 16; ++i) x[i] = y[i % 4][i / 4];
}

// The compiler is spared the butterflies that a kernel cannot have.
FN void dftPowerOfTwo(Elem *x, uint radix, uint lane) {
  if (radix == 2) dft2(x);
  if (MOST_RADIX >= 4 && radix == 4) dft4(x, 1);
  if (MOST_RADIX >= 8 && radix == 8) dft8(x, lane);
  if (MOST_RADIX >= 16 && radix == 16) dft16(x, lane);
}

// Whether input b of the second factor's butterflies has too many terms. The first is only added to, and has room.
FN bool needsReducing(uint b) { return FACTOR_A > 1 && FACTOR_A * FACTOR_B > 8 && b > 0; }

// The first radix is FACTOR_A * FACTOR_B, coprime and the latter odd. Good's index map needs no twiddles between them.
FN void dftFirstRadix(Elem *x, uint lane) {
  Elem y[FACTOR_A][FACTOR_B];
  UNROLL for (uint b = 0; b < FACTOR_B; ++b) {
    Elem part[16];
    UNROLL for (uint a = 0; a < FACTOR_A; ++a) part[a] = x[(a * FACTOR_B + b * FACTOR_A) % (FACTOR_A * FACTOR_B)];
    if (FACTOR_A % 2) dftOdd(part, FACTOR_A, 0, lane); else dftPowerOfTwo(part, FACTOR_A, lane);
    UNROLL for (uint a = 0; a < FACTOR_A; ++a) y[a][b] = needsReducing(b) ? reduce(part[a], lane) : part[a];
  }
  UNROLL for (uint a = 0; a < FACTOR_A; ++a) dftOdd(y[a], FACTOR_B, 1, lane);
  UNROLL for (uint k = 0; k < FACTOR_A * FACTOR_B; ++k) x[k] = y[k % FACTOR_A][k % FACTOR_B];
}

// The inverse is the same transform with its outputs in the opposite order, and is not scaled.
FN void dft(Elem *x, uint radix, Direction direction, uint lane) {
  // dftNine saves products, which are slow with integers. Doubles keep the form whose round-off has been measured.
  if (LANES > 1 && FACTOR_B == 9 && radix == 9) dftNine(x, lane);
  else if (FACTOR_B > 1 && radix == FACTOR_A * FACTOR_B) dftFirstRadix(x, lane);
  else dftPowerOfTwo(x, radix, lane);
  if (direction == INVERSE) {
    UP_TO(k, (radix - 1) / 2, 7) {
      const Elem opposite = x[radix - 1 - k];
      x[radix - 1 - k] = x[k + 1];
      x[k + 1] = opposite;
    }
  }
}

FN Elem twiddle(Elem a, Root root, Direction direction, uint lane) {
  return direction == FORWARD ? timesRoot(a, root, lane) : timesConjugate(a, root, lane);
}
