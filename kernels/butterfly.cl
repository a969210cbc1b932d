// Discrete Fourier transforms of up to 16 points in registers, with the root exp(-2 pi i / radix).
// Their inputs are reduced, and they reduce again wherever a sum would otherwise have more than seven such terms.

typedef enum { FORWARD, INVERSE } Direction;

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

// dft4 of (x0, odd x1, x2, odd x3), with x2 times sqrt(1/2) if asked: real factors ride on the multiply-adds.
FN void dft4Scaled(Elem *x, Scalar odd, bool shrinkThird) {
  const Elem s = shrinkThird ? scaleAdd(SQRT_HALF, x[2], x[0]) : add(x[0], x[2]);
  const Elem t = shrinkThird ? scaleSub(SQRT_HALF, x[2], x[0]) : sub(x[0], x[2]);
  const Elem u = add(x[1], x[3]), v = timesMinusI(sub(x[1], x[3]));
  x[0] = scaleAdd(odd, u, s);
  x[1] = scaleAdd(odd, v, t);
  x[2] = scaleSub(odd, u, s);
  x[3] = scaleSub(odd, v, t);
}

// Rotations that leave out their cosine, for dft4Scaled to supply.
FN Elem turnEighth(Elem a) { return add(a, timesMinusI(a)); }
FN Elem turnSixteenth(Elem a) { return scaleAdd(TAN_SIXTEENTH, timesMinusI(a), a); }
FN Elem turnSixteenthBack(Elem a) { return scaleSub(TAN_SIXTEENTH, timesMinusI(a), a); }

FN Elem timesEighthRoot(Elem a, uint power) {
  if (power & 1) a = scale(SQRT_HALF, turnEighth(a));
  if (power & 2) a = timesMinusI(a);
  return power & 4 ? negate(a) : a;
}

FN void dft8(Elem *x) {
  Elem even[4], odd[4];
  UNROLL for (uint i = 0; i < 4; ++i) {
    even[i] = add(x[i], x[i + 4]);
    odd[i] = sub(x[i], x[i + 4]);
  }
  even[0] = reduce(even[0]);
  odd[1] = reduce(turnEighth(odd[1]));
  odd[2] = timesMinusI(odd[2]);
  odd[3] = timesMinusI(turnEighth(odd[3]));
  dft4(even, 1);
  dft4Scaled(odd, SQRT_HALF, false);
  UNROLL for (uint i = 0; i < 4; ++i) {
    x[2 * i] = even[i];
    x[2 * i + 1] = odd[i];
  }
}

FN void dft16(Elem *x) {
  UNROLL for (uint i = 0; i < 4; ++i) dft4(x + i, 4);
  UNROLL for (uint i = 0; i < 16; ++i) x[i] = reduce(x[i]);
  Elem y[4][4] = {
    {x[0], x[1], x[2], x[3]},
    {x[4], turnSixteenth(x[5]), turnEighth(x[6]), timesMinusI(turnSixteenthBack(x[7]))},
    {x[8], turnEighth(x[9]), timesMinusI(x[10]), timesMinusI(turnEighth(x[11]))},
    {x[12], timesMinusI(turnSixteenthBack(x[13])), timesMinusI(turnEighth(x[14])), turnSixteenth(negate(x[15]))},
  };
  dft4(y[0], 1);
  dft4Scaled(y[1], COS_SIXTEENTH, true);
  dft4Scaled(y[2], SQRT_HALF, false);
  dft4Scaled(y[3], COS_SIXTEENTH, true);
  UNROLL for (uint i = 0; i < 16; ++i) x[i] = y[i % 4][i / 4];
}

// The compiler is spared the butterflies that a kernel cannot have.
FN void dftPowerOfTwo(Elem *x, uint radix) {
  if (radix == 2) dft2(x);
  if (MOST_RADIX >= 4 && radix == 4) dft4(x, 1);
  if (MOST_RADIX >= 8 && radix == 8) dft8(x);
  if (MOST_RADIX >= 16 && radix == 16) dft16(x);
}

// The first radix is FACTOR_A * FACTOR_B, coprime and the latter odd. Good's index map needs no twiddles between them.
FN void dftFirstRadix(Elem *x) {
  Elem y[FACTOR_A][FACTOR_B];
  UNROLL for (uint b = 0; b < FACTOR_B; ++b) {
    Elem part[16];
    UNROLL for (uint a = 0; a < FACTOR_A; ++a) part[a] = x[(a * FACTOR_B + b * FACTOR_A) % (FACTOR_A * FACTOR_B)];
    if (FACTOR_A % 2) dftOdd(part, FACTOR_A, 0); else dftPowerOfTwo(part, FACTOR_A);
    UNROLL for (uint a = 0; a < FACTOR_A; ++a) y[a][b] = FACTOR_A > 1 ? reduce(part[a]) : part[a];
  }
  UNROLL for (uint a = 0; a < FACTOR_A; ++a) dftOdd(y[a], FACTOR_B, 1);
  UNROLL for (uint k = 0; k < FACTOR_A * FACTOR_B; ++k) x[k] = y[k % FACTOR_A][k % FACTOR_B];
}

// The inverse is the same transform with its outputs in the opposite order, and is not scaled.
FN void dft(Elem *x, uint radix, Direction direction) {
  if (FACTOR_B > 1 && radix == FACTOR_A * FACTOR_B) dftFirstRadix(x); else dftPowerOfTwo(x, radix);
  if (direction == INVERSE) {
    UP_TO(k, (radix - 1) / 2, 7) {
      const Elem opposite = x[radix - 1 - k];
      x[radix - 1 - k] = x[k + 1];
      x[k + 1] = opposite;
    }
  }
}

FN Elem twiddle(Elem a, Root root, Direction direction) {
  return direction == FORWARD ? timesRoot(a, root) : timesConjugate(a, root);
}
