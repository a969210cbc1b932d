// Complex numbers of two doubles. The transforms use only the names defined here.
//
// An arithmetic may hold each point several times over, in lanes that are transformed one by one. Doubles have one.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef double2 Elem;
typedef double2 Root;  // a factor in the form in which tables hold it
typedef double2 Wide;  // a product that is still to be added to another
typedef double Scalar;
typedef double Part;

// The type and the register in which inline assembly moves each part of an element.
typedef ulong PartBits;
#define PART_TYPE "b64"
#define PART_REGISTER "l"
FN ulong2 bitsOfElem(Elem a) { return as_ulong2(a); }
FN Elem elemOfBits(PartBits x, PartBits y) { return as_double2((ulong2) (x, y)); }

// Integers grow as they are added, and the transforms say where they are reduced. Doubles need none of that.
FN Elem reduce(Elem a, uint lane) { return a; }

FN Elem add(Elem a, Elem b) { return a + b; }
FN Elem sub(Elem a, Elem b) { return a - b; }
FN Elem negate(Elem a) { return -a; }
FN Elem timesMinusI(Elem a) { return (Elem) (a.y, -a.x); }
FN Elem conjugateIf(Elem a, bool yes) { return (Elem) (a.x, as_double(as_ulong(a.y) ^ (ulong) yes << 63)); }

FN Elem scale(Scalar k, Elem a, uint lane) { return k * a; }
FN Elem scaleAdd(Scalar k, Elem a, Elem b, uint lane) { return (Elem) (fma(k, a.x, b.x), fma(k, a.y, b.y)); }
FN Elem scaleSub(Scalar k, Elem a, Elem b, uint lane) { return scaleAdd(-k, a, b, lane); }  // b - k a

FN Wide wideMul(Elem a, Elem b) { return (Wide) (fma(a.x, b.x, -a.y * b.y), fma(a.x, b.y, a.y * b.x)); }
FN Elem mul(Elem a, Elem b, uint lane) { return wideMul(a, b); }
FN Elem square(Elem a, uint lane) { return (Elem) (fma(a.x, a.x, -a.y * a.y), (a.x + a.x) * a.y); }

FN Elem mulAdd(Elem a, Elem b, Wide c, uint lane) {
  return (Elem) (fma(a.x, b.x, fma(-a.y, b.y, c.x)), fma(a.x, b.y, fma(a.y, b.x, c.y)));
}

FN Elem squareAdd(Elem a, Wide c, uint lane) {
  return (Elem) (fma(a.x, a.x, fma(-a.y, a.y, c.x)), fma(a.x + a.x, a.y, c.y));
}

FN Elem timesRoot(Elem a, Root w, uint lane) { return mul(a, w, lane); }
FN Elem timesConjugate(Elem a, Root w, uint lane) { return mul(a, (Elem) (w.x, -w.y), lane); }
FN Elem timesScale(Elem a, Root scale) { return scale.x * a; }

// A group's own root is near 1, and is stored less 1, where it has more correct digits.
FN Root turnRoot(Root w, Root own, uint lane) { return add(w, mul(w, own, lane)); }

// These two make -t = -(1 + y) / 4 of a root y, in two steps. The root may be turned in between.
FN Root beginMinusT(Root y, Root tabled, uint lane) { return y; }
FN Elem finishMinusT(Root y, uint lane) { return (Elem) (fma(-0.25, y.x, -0.25), -0.25 * y.y); }
