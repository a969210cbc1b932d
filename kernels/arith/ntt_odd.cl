// The butterflies of 3, 7 and 9 integer points. Their roots are real.

// For each power r of the odd factor's root: r itself, (r + 1/r) / 2 and (r - 1/r) / 2.
typedef struct { Scalar root, even, odd; } Rotation;
constant Rotation ROTATIONS[FACTOR_B] = ROTATION_TABLE;

FN long halveLarge(long a) { return (a >> 1) + ((a & 1) << 60); }

FN Elem halve(Elem a) {
  return (Elem) {halveLarge(a.x), halveLarge(a.y), (uint2) (rotateSmall(a.small.x, 30), rotateSmall(a.small.y, 30))};
}

// With the other inputs reduced, an output is at most three reduced terms more than x[0].
FN void dft3(Elem *x, uint stride) {
  const Elem sum = add(x[stride], x[2 * stride]), even = sub(x[0], halve(sum));
  const Elem odd = scale(ROTATIONS[FACTOR_B / 3].odd, sub(x[stride], x[2 * stride]));
  x[0] = add(x[0], sum);
  x[stride] = add(even, odd);
  x[2 * stride] = sub(even, odd);
}

FN void dft9(Elem *x) {
  Elem y[9];
  UNROLL for (uint i = 0; i < 3; ++i) {
    dft3(x + i, 3);
    UNROLL for (uint k = 0; k < 3; ++k) {
      const Elem a = x[i + 3 * k];
      y[k + 3 * i] = i == 0 ? a : k == 0 ? reduce(a) : scale(ROTATIONS[i * k % FACTOR_B].root, a);
    }
  }
  UNROLL for (uint k = 0; k < 3; ++k) dft3(y + k, 3);
  UNROLL for (uint k = 0; k < 9; ++k) x[k] = y[k];
}

FN uint threeProductsSmall(uint a, uint b, uint c, const Scalar *k) {
  return addSmall(addProductsSmall(a, 2 * k[0].small, b, 2 * k[1].small), mulSmall(c, 2 * k[2].small));
}

FN long threeProductsLarge(long a, long b, long c, const Scalar *k) {
  const long terms[3] = {a, b, c};
  Sum sum = EMPTY_SUM;
  UNROLL for (uint j = 0; j < 3; ++j) {
    sum = addProduct(sum, balancedLimbs(reduceLarge(terms[j]), 30), balancedLimbs(k[j].large, 31));
  }
  return totalOf(sum);
}

FN Elem threeProducts(const Elem *a, const Scalar *k) {
  return (Elem) {threeProductsLarge(a[0].x, a[1].x, a[2].x, k), threeProductsLarge(a[0].y, a[1].y, a[2].y, k),
                 (uint2) (threeProductsSmall(a[0].small.x, a[1].small.x, a[2].small.x, k),
                          threeProductsSmall(a[0].small.y, a[1].small.y, a[2].small.y, k))};
}

// Outputs k and 7 - k share the sums and differences of inputs j and 7 - j.
FN void dft7(Elem *x) {
  const Elem first = x[0];
  Elem sums[3], differences[3];
  UNROLL for (uint j = 0; j < 3; ++j) {
    sums[j] = add(x[j + 1], x[6 - j]);
    differences[j] = sub(x[j + 1], x[6 - j]);
    x[0] = add(x[0], sums[j]);
  }
  UNROLL for (uint k = 1; k <= 3; ++k) {
    Scalar evens[3], odds[3];
    UNROLL for (uint j = 0; j < 3; ++j) {
      evens[j] = ROTATIONS[k * (j + 1) % FACTOR_B].even;
      odds[j] = ROTATIONS[k * (j + 1) % FACTOR_B].odd;
    }
    const Elem even = add(first, threeProducts(sums, evens)), odd = threeProducts(differences, odds);
    x[k] = add(even, odd);
    x[7 - k] = sub(even, odd);
  }
}

FN void dftOdd(Elem *x, uint radix, uint table) {
  if (FACTOR_B == 3 && radix == 3) dft3(x, 1);
  if (FACTOR_B == 7 && radix == 7) dft7(x);
  if (FACTOR_B == 9 && radix == 9) dft9(x);
}
