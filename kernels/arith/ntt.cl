// Complex numbers modulo a prime p, under the names that f64.cl defines. Each lane has a prime of its own.
//
// Every prime is -1 modulo the number of points, so a root of unity has its conjugate for inverse, as a real one does.
// Sums are not reduced, and ranges are counted in terms. One term is within p/2 of zero, but for the slack that
// `montgomery` leaves. The primes are so small that an int holds 8 terms; docs/internals/integers.md has the margin.

typedef int2 Elem;
typedef int2 Root;  // times 2^32, for `montgomery` to divide out, and within p/2 of zero
typedef long2 Wide;  // a sum of products that is not yet reduced
typedef struct { int value, quotient; } Scalar;  // a constant within p/2 of zero, and 2^32 times it over p
typedef int Part;

typedef int PartBits;
#define PART_TYPE "b32"
#define PART_REGISTER "r"
FN int2 bitsOfElem(Elem a) { return a; }
FN Elem elemOfBits(PartBits x, PartBits y) { return (Elem) (x, y); }

typedef struct {
  int prime, minusPrime;
  int minusInverse;  // -1/p modulo 2^32
  int reciprocal;    // 2^40 / p
  int minusQuarter;  // -1/4, in the form of a Root
} Field;

constant Field FIELDS[LANES] = FIELD_TABLE;

// Montgomery's reduction divides any sum below 2^62 by 2^32 modulo p. It gives one term, whose slack is sum / 2^32.
FN int montgomery(long sum, uint lane) {
  return as_int2(addSignedProduct(sum, (uint) sum * FIELDS[lane].minusInverse, FIELDS[lane].prime)).y;
}

// Reduces a number by an estimated quotient. `low` is its low 32 bits, and `rough` is the number over 2^`shift`, which
// must fit an int when multiplied by the reciprocal. It gives one term, with a slack of 2^`shift` and a 4000th of the number.
FN int reduceRoughly(int low, int rough, uint shift, uint lane) {
  const int quotient = (rough * FIELDS[lane].reciprocal + (1 << (39 - shift))) >> (40 - shift);
  return (uint) low + (uint) quotient * FIELDS[lane].minusPrime;
}

// These take any int and give one term.
FN int reducePart(int a, uint lane) { return reduceRoughly(a, a >> 16, 16, lane); }
FN Elem reduce(Elem a, uint lane) { return (Elem) (reducePart(a.x, lane), reducePart(a.y, lane)); }

// Shoup's product, which takes any int and gives one term. Its slack is at most a p / 2^33.
FN int scalePart(Scalar k, int a, uint lane) {
  const int quotient = as_int2(addSignedProduct(1L << 31, a, k.quotient)).y;
  return (uint) a * k.value + (uint) quotient * FIELDS[lane].minusPrime;
}

FN Elem scale(Scalar k, Elem a, uint lane) { return (Elem) (scalePart(k, a.x, lane), scalePart(k, a.y, lane)); }

// These give as many terms as they take.
FN Elem add(Elem a, Elem b) { return a + b; }
FN Elem sub(Elem a, Elem b) { return a - b; }
FN Elem negate(Elem a) { return -a; }
FN Elem timesMinusI(Elem a) { return (Elem) (a.y, -a.x); }
FN Elem conjugateIf(Elem a, bool yes) { return (Elem) (a.x, yes ? -a.y : a.y); }

// These take any `a`, and give one term more than `b` has.
FN Elem scaleAdd(Scalar k, Elem a, Elem b, uint lane) { return b + scale(k, a, lane); }
FN Elem scaleSub(Scalar k, Elem a, Elem b, uint lane) { return b - scale(k, a, lane); }

// These take factors whose terms multiply to 8 or less. A product of two numbers comes out divided by 2^32, which the
// inverse weights make up for.
FN Wide wideMulAdd(Elem a, Elem b, Wide c) {
  return (Wide) (addSignedProduct(addSignedProduct(c.x, a.x, b.x), minusForProduct(a.y), b.y),
                 addSignedProduct(addSignedProduct(c.y, a.x, b.y), a.y, b.x));
}

FN Wide wideMul(Elem a, Elem b) { return wideMulAdd(a, b, 0); }

// These take the same factors, and reduce the product to one term.
FN Elem narrow(Wide a, uint lane) { return (Elem) (montgomery(a.x, lane), montgomery(a.y, lane)); }
FN Elem mul(Elem a, Elem b, uint lane) { return narrow(wideMul(a, b), lane); }
FN Elem mulAdd(Elem a, Elem b, Wide c, uint lane) { return narrow(wideMulAdd(a, b, c), lane); }

// These take 2 terms and give one.
FN Elem squareAdd(Elem a, Wide c, uint lane) {
  return narrow((Wide) (addSignedProduct(c.x, a.x + a.y, a.x - a.y), addSignedProduct(c.y, 2 * a.x, a.y)), lane);
}

FN Elem square(Elem a, uint lane) { return squareAdd(a, 0, lane); }

// These take 8 terms and give one.
FN Elem timesRoot(Elem a, Root w, uint lane) { return mul(w, a, lane); }
FN Elem timesConjugate(Elem a, Root w, uint lane) { return mul(w, a.yx, lane).yx; }
FN Root turnRoot(Root w, Root own, uint lane) { return mul(own, w, lane); }

// The inverse weights have the scale of the transform, so its roots need none.
FN Elem timesScale(Elem a, Root scale) { return a; }

// The tabled factor is -1/4 times the square of what the weights of odd words leave out. The first of these functions
// gives one term, and the second gives 2.
FN Root beginMinusT(Root y, Root tabled, uint lane) {
  return narrow((Wide) (addSignedProduct(0, y.x, tabled.x), addSignedProduct(0, y.y, tabled.x)), lane);
}

FN Elem finishMinusT(Root y, uint lane) { return (Elem) (y.x + FIELDS[lane].minusQuarter, y.y); }
