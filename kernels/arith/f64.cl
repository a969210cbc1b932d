// Complex numbers of two doubles. The transforms use only the names defined here.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef double Scalar;
typedef double2 Elem;

#define SQRT_HALF 0.70710678118654752440
#define COS_SIXTEENTH 0.92387953251128675613
#define TAN_SIXTEENTH 0.41421356237309504880

FN Elem loadElem(global const Elem *p) { return as_double2(streamIn((global const ulong2 *) p)); }
FN Elem loadOperand(global const Elem *p) { return as_double2(streamThrough((global const ulong2 *) p)); }
FN void storeElem(global Elem *p, Elem a, bool keep) { streamOut((global ulong2 *) p, as_ulong2(a), keep); }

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

// a (1 + small). A root near 1 is stored less 1, where it has more correct digits.
FN Elem mulNearOne(Elem a, Elem small) { return add(a, mul(a, small)); }

// -(1 + a) / 4
FN Elem minusQuarterOfOnePlus(Elem a) { return (Elem) (fma(-0.25, a.x, -0.25), -0.25 * a.y); }
