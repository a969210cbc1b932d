// The same names as in f64.cl, for a pair of complex numbers: one modulo 2^61 - 1, and one modulo 2^31 - 1.
// In both fields, a root of unity whose order is a power of two has its conjugate for inverse.
//
// Sums are not reduced. Every product is; its first factor need not be, but a second one and a term added to it must.

typedef struct { long x, y; uint2 small; } Elem;
typedef struct { long large; uint small; } Scalar;  // only ever a constant
typedef struct { Limbs x, y; uint2 doubled; } Root;

#define SQRT_HALF ((Scalar) {1 << 30, 1 << 15})
#define COS_SIXTEENTH ((Scalar) COS_SIXTEENTH_PAIR)
#define TAN_SIXTEENTH ((Scalar) TAN_SIXTEENTH_PAIR)

FN Elem reduce(Elem a) { return (Elem) {reduceLarge(a.x), reduceLarge(a.y), a.small}; }

// In memory each field has a plane of its own, which keeps every access aligned.
typedef struct { global ulong2 *large; global ulong *small; } Points;

FN Points pointsIn(global ulong2 *buffer, uint count) { return (Points) {buffer, (global ulong *) (buffer + count)}; }
FN Points advance(Points p, uint count) { return (Points) {p.large + count, p.small + count}; }
FN global const ulong2 *firstPlaneOf(Points p) { return p.large; }

FN Elem loadElem(Points p) {
  const ulong2 large = streamIn(p.large);
  return (Elem) {large.x, large.y, as_uint2(streamWordIn(p.small))};
}

FN void storeElem(Points p, Elem a, bool keep) {
  streamOut(p.large, (ulong2) (a.x, a.y), keep);
  streamWordOut(p.small, as_ulong(a.small));
}

FN Elem loadOperand(Points p) { return loadElem(p); }
FN void storeOperand(Points p, Elem a) { storeElem(p, a, false); }

#if HALF_EXCHANGE
#define PARTS 3
typedef long Slot;
FN Slot partOf(const Elem *a, uint part) { return part == 0 ? a->x : part == 1 ? a->y : as_long(a->small); }
FN void setPart(Elem *a, uint part, Slot value) {
  if (part == 0) a->x = value; else if (part == 1) a->y = value; else a->small = as_uint2(value);
}
#endif

FN uint2 addSmalls(uint2 a, uint2 b) { return (uint2) (addSmall(a.x, b.x), addSmall(a.y, b.y)); }
FN uint2 subSmalls(uint2 a, uint2 b) { return (uint2) (subSmall(a.x, b.x), subSmall(a.y, b.y)); }
FN uint2 scaleSmalls(uint2 a, uint doubled) { return (uint2) (mulSmall(a.x, doubled), mulSmall(a.y, doubled)); }

FN Elem add(Elem a, Elem b) { return (Elem) {a.x + b.x, a.y + b.y, addSmalls(a.small, b.small)}; }
FN Elem sub(Elem a, Elem b) { return (Elem) {a.x - b.x, a.y - b.y, subSmalls(a.small, b.small)}; }
FN Elem negate(Elem a) { return (Elem) {-a.x, -a.y, M31 - a.small}; }
FN Elem swapParts(Elem a) { return (Elem) {a.y, a.x, a.small.yx}; }

FN Elem conjugateIf(Elem a, bool yes) {
  return (Elem) {a.x, yes ? -a.y : a.y, (uint2) (a.small.x, yes ? M31 - a.small.y : a.small.y)};
}

FN Elem timesMinusI(Elem a) { return conjugateIf(swapParts(a), true); }

FN Elem rotateElem(Elem a, uint large, uint small) {
  const uint2 rotated = (uint2) (rotateSmall(a.small.x, small), rotateSmall(a.small.y, small));
  return (Elem) {rotateLarge(a.x, large), rotateLarge(a.y, large), rotated};
}

FN long scaleAddLarge(long a, Limbs k, long term) { return totalOf(addProduct(sumFrom(term), limbsAt30(a), k)); }

FN Elem timesReal(Elem a, Limbs large, uint doubled) {
  return (Elem) {scaleAddLarge(a.x, large, 0), scaleAddLarge(a.y, large, 0), scaleSmalls(a.small, doubled)};
}

FN Elem scale(Scalar k, Elem a) {
  return k.large == SQRT_HALF.large ? rotateElem(a, 30, 15) : timesReal(a, balancedLimbs(k.large, 31), 2 * k.small);
}

FN Elem scaleAdd(Scalar k, Elem a, Elem b) { return add(b, scale(k, a)); }
FN Elem scaleSub(Scalar k, Elem a, Elem b) { return sub(b, scale(k, a)); }

FN Root rootOf(Elem a) { return (Root) {balancedLimbs(a.x, 31), balancedLimbs(a.y, 31), 2 * a.small}; }
FN Elem elemOf(Root w) { return (Elem) {w.x.x + w.x.y * (1L << 31), w.y.x + w.y.y * (1L << 31), w.doubled >> 1}; }

FN Elem limbsTimesRoot(Limbs x, Limbs y, Limbs minusY, uint2 small, Root w) {
  return (Elem) {totalOf(addProduct(addProduct(EMPTY_SUM, x, w.x), minusY, w.y)),
                 totalOf(addProduct(addProduct(EMPTY_SUM, x, w.y), y, w.x)),
                 (uint2) (addProductsSmall(small.x, w.doubled.x, M31 - small.y, w.doubled.y),
                          addProductsSmall(small.x, w.doubled.y, small.y, w.doubled.x))};
}

FN Elem timesRoot(Elem a, Root w) {
  return limbsTimesRoot(limbsAt30(a.x), limbsAt30(a.y), negateAt30(limbsAt30(a.y)), a.small, w);
}

FN Root rootProduct(Root v, Root w) {
  const Limbs x = v.x * (Limbs) (1, 2), y = v.y * (Limbs) (1, 2);
  return rootOf(limbsTimesRoot(x, y, -y, v.doubled >> 1, w));
}

FN Elem timesConjugate(Elem a, Root w) { return swapParts(timesRoot(swapParts(a), w)); }
FN Elem timesRealRoot(Elem a, Root w) { return timesReal(a, w.x, w.doubled.x); }
FN Root turnRoot(Root w, Root own) { return rootProduct(w, own); }

FN Elem mul(Elem a, Elem b) { return timesRoot(a, rootOf(b)); }
FN Elem mulAdd(Elem a, Elem b, Elem c) { return reduce(add(mul(a, b), c)); }

FN Elem squareAdd(Elem a, Elem c) {
  const uint2 small = (uint2) (mulSmall(addSmall(a.small.x, a.small.y), 2 * subSmall(a.small.x, a.small.y)),
                               mulSmall(addSmall(a.small.x, a.small.x), 2 * a.small.y));
  return (Elem) {scaleAddLarge(a.x + a.y, balancedLimbs(reduceLarge(a.x - a.y), 31), c.x),
                 scaleAddLarge(2 * a.x, balancedLimbs(a.y, 31), c.y), addSmalls(small, c.small)};
}

FN Elem square(Elem a) { return squareAdd(a, (Elem) {0, 0, (uint2) 0}); }

// -(1 + a) / 4
FN Elem minusQuarterOfOnePlus(Elem a) { return negate(rotateElem(add((Elem) {1, 0, (uint2) (1, 0)}, a), 59, 29)); }
