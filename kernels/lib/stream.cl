// Loads and stores of data that is used once a pass, and should not push the tables out of the first-level cache.

// The point in column `first + step` of a row. A constant step of whole tiles becomes an offset that needs no register.
FN global Elem *pointAfter(global Elem *row, uint first, uint step) {
  const uint inTile = step % TILE_COLUMNS;
  return row + columnOffset(first + inTile) + columnOffset(step - inTile);
}

#define BOTH_PARTS ".v2." PART_TYPE

// `cg` bypasses the first-level cache. Where many long lanes have their twiddles there, `no_allocate` is faster still.
#if PTX >= 80 && LANES > 3 && LANES * WIDTH > 4096
#define STREAMING ".global.L1::no_allocate"
#else
#define STREAMING ".global.cg"
#endif

#if PTX

FN Elem streamIn(global const Elem *p) {
  PartBits x, y;
  __asm volatile("ld" STREAMING BOTH_PARTS " {%0, %1}, [%2];" : "=" PART_REGISTER(x), "=" PART_REGISTER(y) : "l"(p));
  return elemOfBits(x, y);
}

#else

FN Elem streamIn(global const Elem *p) { return *p; }

#endif

// With KEEP, the second-level cache holds on to what it is asked to `keep`, and lets the rest go first.
#if KEEP

FN ulong cachePolicy(bool keep) {
  ulong last, first;
  __asm("createpolicy.fractional.L2::evict_last.b64 %0;" : "=l"(last));
  __asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
  return keep ? last : first;
}

FN Elem streamThrough(global const Elem *p) {
  PartBits x, y;
  __asm volatile("ld.global.L1::no_allocate.L2::cache_hint" BOTH_PARTS " {%0, %1}, [%2], %3;"
                 : "=" PART_REGISTER(x), "=" PART_REGISTER(y) : "l"(p), "l"(cachePolicy(false)));
  return elemOfBits(x, y);
}

FN void streamOut(global Elem *p, Elem a, bool keep) {
  __asm volatile("st.global.L1::no_allocate.L2::cache_hint" BOTH_PARTS " [%0], {%1, %2}, %3;"
                 :: "l"(p), PART_REGISTER(bitsOfElem(a).x), PART_REGISTER(bitsOfElem(a).y),
                    "l"(cachePolicy(keep)) : "memory");
}

#else

FN Elem streamThrough(global const Elem *p) { return streamIn(p); }

FN void streamOut(global Elem *p, Elem a, bool keep) {
#if PTX
  __asm volatile("st" STREAMING BOTH_PARTS " [%0], {%1, %2};"
                 :: "l"(p), PART_REGISTER(bitsOfElem(a).x), PART_REGISTER(bitsOfElem(a).y) : "memory");
#else
  *p = a;
#endif
}

#endif
