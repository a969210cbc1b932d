// Complex numbers of two doubles. The transforms use only the names defined here.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef double Scalar;
typedef double2 Elem;
typedef double2 Root;  // a factor in the form in which tables hold it

#define SQRT_HALF 0.70710678118654752440
#define COS_SIXTEENTH 0.92387953251128675613
#define TAN_SIXTEENTH 0.41421356237309504880

// Integers grow as they are added, and the transforms say where they are reduced. Doubles need none of that.
FN Elem reduce(Elem a) { return a; }

typedef global ulong2 *Points;

FN Points pointsIn(global ulong2 *buffer, uint count) { return buffer; }
FN Points advance(Points p, uint count) { return p + count; }
FN global const ulong2 *firstPlaneOf(Points p) { return p; }

FN Elem loadElem(Points p) { return as_double2(streamIn(p)); }
FN void storeElem(Points p, Elem a, bool keep) { streamOut(p, as_ulong2(a), keep); }
FN Elem loadOperand(Points p) { return as_double2(streamThrough(p)); }
FN void storeOperand(Points p, Elem a) { *p = as_ulong2(a); }

#if HALF_EXCHANGE
#define PARTS 2
typedef Scalar Slot;
FN Slot partOf(const Elem *a, uint part) { return part ? a->y : a->x; }
FN void setPart(Elem *a, uint part, Slot value) { if (part) a->y = value; else a->x = value; }
#endif

FN Elem add(Elem a, Elem b) { return a + b; }
FN Elem sub(Elem a, Elem b) { return a - b; }
FN Elem negate(Elem a) { return -a; }
FN Elem timesMinusI(Elem a) { return (Elem) (a.y, -a.x); }
FN Elem conjugate(Elem a) { return (Elem) (a.x, -a.y); }
FN Elem conjugateIf(Elem a, bool yes) { return (Elem) (a.x, as_double(as_ulong(a.y) ^ (ulong) yes << 63)); }

FN Elem scale(Scalar k, Elem a) { return k * a; }
FN Elem scaleAdd(Scalar k, Elem a, Elem b) { return (Elem) (fma(k, a.x, b.x), fma(k, a.y, b.y)); }
FN Elem scaleSub(Scalar k, Elem a, Elem b) { return scaleAdd(-k, a, b); }  // b - k a

FN Elem mul(Elem a, Elem b) { return (Elem) (fma(a.x, b.x, -a.y * b.y), fma(a.x, b.y, a.y * b.x)); }
FN Elem square(Elem a) { return (Elem) (fma(a.x, a.x, -a.y * a.y), (a.x + a.x) * a.y); }

FN Elem mulAdd(Elem a, Elem b, Elem c) {
  return (Elem) (fma(a.x, b.x, fma(-a.y, b.y, c.x)), fma(a.x, b.y, fma(a.y, b.x, c.y)));
}

FN Elem squareAdd(Elem a, Elem c) { return (Elem) (fma(a.x, a.x, fma(-a.y, a.y, c.x)), fma(a.x + a.x, a.y, c.y)); }

FN Elem elemOf(Root w) { return w; }
FN Elem timesRoot(Elem a, Root w) { return mul(a, w); }
FN Elem timesConjugate(Elem a, Root w) { return mul(a, conjugate(w)); }
FN Elem timesRealRoot(Elem a, Root w) { return scale(w.x, a); }
FN Root rootProduct(Root v, Root w) { return mul(v, w); }

// A group's own root is near 1, and is stored less 1, where it has more correct digits.
FN Root turnRoot(Root w, Root own) { return add(w, mul(w, own)); }

// -(1 + a) / 4
FN Elem minusQuarterOfOnePlus(Elem a) { return (Elem) (fma(-0.25, a.x, -0.25), -0.25 * a.y); }
